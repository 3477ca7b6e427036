/* The encodings are those of the RISC-V unprivileged ISA, with its compressed instructions. */
#include "architecture/prologue.h"

enum {
    RA = 1,
    SP = 2,
    FP = 8,
    REGISTER_COUNT = 32,
};

enum effect {
    EFFECT_NONE,
    EFFECT_ADD_SP, /* `amount` */
    EFFECT_SAVE,   /* register `slot` at SP + `amount` */
    EFFECT_SET_FP, /* to SP + `amount` */
    EFFECT_RESTORE_FP,
    EFFECT_CALL,
    EFFECT_MOVE_SP, /* by `amount` times register `slot`; if `amount` is 0, in some other way */
    EFFECT_LOAD,    /* `amount` into register `slot`, as for the size of a large frame */
    EFFECT_ADD,     /* `amount` to register `slot` */
};

struct decoded {
    enum effect effect;
    int64_t amount;
    unsigned slot;
};

/* Bits `high` down to `low` of an instruction, moved so that the lowest is bit `to`. */
static int64_t field(uint32_t code, unsigned high, unsigned low, unsigned to)
{
    return (int64_t)(code >> low & ((1u << (high - low + 1)) - 1)) << to;
}

static struct decoded decode_wide(uint32_t code)
{
    int64_t constant = field(code, 30, 20, 0) - field(code, 31, 31, 11);
    if ((code & 0xfffff) == 0x10113) /* addi sp, sp, N */
        return (struct decoded){EFFECT_ADD_SP, constant, 0};
    if ((code & 0xfffff) == 0x10413) /* addi s0, sp, N */
        return (struct decoded){EFFECT_SET_FP, constant, 0};
    if ((code & 0xfffff) == 0x13403) /* ld s0, N(sp) */
        return (struct decoded){EFFECT_RESTORE_FP, 0, 0};
    if ((code & 0xff07f) == 0x13023) /* sd RS, N(sp) */
        return (struct decoded){EFFECT_SAVE, (constant & ~31) | field(code, 11, 7, 0),
                                code >> 20 & 31};
    if ((code & 0xbe0fffff) == 0x10133) /* add or sub sp, sp, RS */
        return (struct decoded){EFFECT_MOVE_SP, code >> 30 ? -1 : 1, code >> 20 & 31};
    if ((code & 0xfff) == 0x133 || (code & 0xfff) == 0x113) /* any other arithmetic into sp */
        return (struct decoded){EFFECT_MOVE_SP, 0, 0};
    unsigned target = code >> 7 & 31;
    if ((code & 0x7f) == 0x37) /* lui */
        return (struct decoded){EFFECT_LOAD, (int32_t)(code & 0xfffff000), target};
    if ((code & 0x7077) == 0x13 && (code >> 15 & 31) == target) /* addi or addiw RD, RD, N */
        return (struct decoded){EFFECT_ADD, constant, target};
    bool is_call = (code & 0xfff) == 0x0ef || (code & 0x7fff) == 0x00e7; /* jal ra, jalr ra */
    return (struct decoded){is_call ? EFFECT_CALL : EFFECT_NONE, 0, 0};
}

static struct decoded decode_compressed(uint32_t code)
{
    int64_t constant = field(code, 6, 2, 0) - field(code, 12, 12, 5);
    unsigned target = code >> 7 & 31;
    if ((code & 0xc003) == 0x0001) /* c.addi, c.addiw */
        return (struct decoded){target == SP ? EFFECT_ADD_SP : EFFECT_ADD, constant, target};
    if ((code & 0xe003) == 0x6001 && target != SP) /* c.lui */
        return (struct decoded){EFFECT_LOAD, constant * 4096, target};
    if ((code & 0xef83) == 0x6101) { /* c.addi16sp */
        int64_t amount = field(code, 6, 6, 4) + field(code, 5, 5, 6) + field(code, 4, 3, 7) +
                         field(code, 2, 2, 5) - field(code, 12, 12, 9);
        return (struct decoded){EFFECT_ADD_SP, amount, 0};
    }
    if ((code & 0xe01f) == 0 && code) { /* c.addi4spn s0 */
        int64_t amount = field(code, 12, 11, 4) + field(code, 10, 7, 6) + field(code, 6, 6, 2) +
                         field(code, 5, 5, 3);
        return (struct decoded){EFFECT_SET_FP, amount, 0};
    }
    if ((code & 0xef83) == 0x6402) /* c.ldsp s0 */
        return (struct decoded){EFFECT_RESTORE_FP, 0, 0};
    if ((code & 0xe003) == 0xe002) /* c.sdsp */
        return (struct decoded){EFFECT_SAVE, field(code, 12, 10, 3) + field(code, 9, 7, 6),
                                code >> 2 & 31};
    if ((code & 0xef83) == 0x8102 && (code & 0x7c)) /* c.mv sp, RS; c.add sp, RS */
        return (struct decoded){EFFECT_MOVE_SP, code >> 12 & 1, code >> 2 & 31};
    bool is_call = (code & 0xf07f) == 0x9002 && code != 0x9002; /* c.jalr */
    return (struct decoded){is_call ? EFFECT_CALL : EFFECT_NONE, 0, 0};
}

static struct decoded decode(struct cursor *code)
{
    uint32_t half = (uint32_t)cursor_le(code, 2);
    return (half & 3) != 3 ? decode_compressed(half)
                           : decode_wide(half | (uint32_t)cursor_le(code, 2) << 16);
}

bool riscv_read_prologue(struct cursor code, bool is_thumb, struct frame_row *row)
{
    (void)is_thumb;
    *row = row_at_entry(ROW_PROLOGUE, SP, RA);
    int64_t depth = 0, constants[REGISTER_COUNT] = {0};
    bool has_restored = false;
    while (code.left) {
        struct decoded decoded = decode(&code);
        if (decoded.effect == EFFECT_LOAD ||
            (decoded.effect == EFFECT_ADD && constants[decoded.slot]))
            constants[decoded.slot] =
                decoded.amount + (decoded.effect == EFFECT_ADD) * constants[decoded.slot];
        if (decoded.effect == EFFECT_MOVE_SP && decoded.amount && constants[decoded.slot])
            decoded = (struct decoded){EFFECT_ADD_SP, decoded.amount * constants[decoded.slot], 0};
        if (decoded.effect == EFFECT_CALL ||
            (decoded.effect == EFFECT_ADD_SP && decoded.amount > 0))
            return true;
        has_restored |= decoded.effect == EFFECT_RESTORE_FP;
        if (decoded.effect == EFFECT_MOVE_SP)
            return row->cfa.slot == FP;
        if (decoded.effect == EFFECT_ADD_SP)
            depth -= decoded.amount;
        if (decoded.effect == EFFECT_SAVE && (decoded.slot == RA || decoded.slot == FP) &&
            row->registers[decoded.slot].kind == PLACE_SAME)
            row->registers[decoded.slot] =
                (struct place){PLACE_SAVED, .offset = decoded.amount - depth};
        if (decoded.effect == EFFECT_SET_FP && decoded.amount == depth &&
            row->registers[FP].kind == PLACE_SAVED)
            row->cfa.slot = FP;
        row->cfa.offset = row->cfa.slot == SP ? depth : 0;
    }
    if (has_restored) /* the address is inside an epilogue */
        row->cfa = (struct place){PLACE_REGISTER, SP, .offset = depth};
    return true;
}

bool riscv_ends_in_call(const uint8_t code[4], bool is_thumb)
{
    (void)is_thumb;
    struct cursor whole = cursor_make(code, 4), half = cursor_make(code + 2, 2);
    return (decode(&whole).effect == EFFECT_CALL && !whole.left) ||
           (decode(&half).effect == EFFECT_CALL && !half.failed);
}
