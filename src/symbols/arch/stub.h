/* The few instructions of which stubs are made, for a file of either architecture on any. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    STUB_SIZE = 16, /* of an entry of the PLT, unless its section says otherwise */
    STUB_SIZE_LIMIT = 24,
};

enum stub_kind {
    STUB_UNKNOWN,
    STUB_JUMP,         /* to the address `operand` */
    STUB_THROUGH_SLOT, /* to the address stored at `operand` */
    STUB_LAZY,         /* has the dynamic linker bind relocation number `operand` of .rela.plt */
};

struct stub {
    enum stub_kind kind;
    uint64_t operand;
};

struct stub x86_64_decode_stub(const uint8_t *code, size_t size, uint64_t address);
struct stub aarch64_decode_stub(const uint8_t *code, size_t size, uint64_t address);
