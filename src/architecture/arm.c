/* The encodings are those of the ARM Architecture Reference Manual for ARMv7-A. */
#include "architecture/prologue.h"

enum {
    THUMB_FP = 7,
    ARM_FP = 11,
    SP = 13,
    LR = 14,
    WORD_SIZE = 4,
    SETTLING_INSTRUCTIONS = 24, /* compilers mix other work into a prologue */
};

enum effect {
    EFFECT_NONE,
    EFFECT_PUSH,    /* the registers in the mask `amount` */
    EFFECT_RESERVE, /* `amount` bytes */
    EFFECT_SET_FP,  /* to SP + `amount` */
    EFFECT_CALL,
    EFFECT_RELEASE, /* an epilogue starts */
    EFFECT_MOVE_SP, /* by what is not a constant */
};

struct decoded {
    enum effect effect;
    uint32_t amount;
};

static uint32_t rotate_right(uint32_t value, unsigned count)
{
    return count ? value >> count | value << (32 - count) : value;
}

static struct decoded decode_arm(uint32_t word)
{
    uint32_t constant = rotate_right(word & 0xff, 2 * (word >> 8 & 0xf));
    if ((word & 0xffff0000) == 0xe92d0000) /* push {...} */
        return (struct decoded){EFFECT_PUSH, word & 0xffff};
    if ((word & 0xffff0fff) == 0xe52d0004) /* str Rt, [sp, #-4]! */
        return (struct decoded){EFFECT_PUSH, 1u << (word >> 12 & 0xf)};
    if ((word & 0xffbf0e00) == 0xed2d0a00) /* vpush */
        return (struct decoded){EFFECT_RESERVE, (word & 0xff) * WORD_SIZE};
    if ((word & 0xfffff000) == 0xe24dd000) /* sub sp, sp, #N */
        return (struct decoded){EFFECT_RESERVE, constant};
    if ((word & 0xfffff000) == 0xe28db000) /* add fp, sp, #N */
        return (struct decoded){EFFECT_SET_FP, constant};
    if (word == 0xe1a0b00d) /* mov fp, sp */
        return (struct decoded){EFFECT_SET_FP, 0};
    if ((word & 0xfffff000) == 0xe28dd000 || (word & 0xffff0000) == 0xe8bd0000) /* add sp; pop */
        return (struct decoded){EFFECT_RELEASE, 0};
    if ((word & 0xffeff000) == 0xe04dd000 || (word & 0xfffff000) == 0xe1a0d000) /* sub, mov sp */
        return (struct decoded){EFFECT_MOVE_SP, 0};
    bool is_call = (word & 0x0f000000) == 0x0b000000 || (word & 0xfe000000) == 0xfa000000 ||
                   (word & 0x0ffffff0) == 0x012fff30; /* bl, blx LABEL, blx Rm */
    return (struct decoded){is_call ? EFFECT_CALL : EFFECT_NONE, 0};
}

static struct decoded decode_narrow(uint32_t half)
{
    if ((half & 0xfe00) == 0xb400) /* push {...} */
        return (struct decoded){EFFECT_PUSH, (half & 0xff) | (half >> 8 & 1) << LR};
    if ((half & 0xff80) == 0xb080) /* sub sp, #N */
        return (struct decoded){EFFECT_RESERVE, (half & 0x7f) * WORD_SIZE};
    if ((half & 0xff00) == 0xaf00) /* add r7, sp, #N */
        return (struct decoded){EFFECT_SET_FP, (half & 0xff) * WORD_SIZE};
    if (half == 0x466f) /* mov r7, sp */
        return (struct decoded){EFFECT_SET_FP, 0};
    if ((half & 0xff80) == 0xb000 || (half & 0xfe00) == 0xbc00) /* add sp, #N; pop */
        return (struct decoded){EFFECT_RELEASE, 0};
    if ((half & 0xfd87) == 0x4485) /* add sp, Rm; mov sp, Rm */
        return (struct decoded){EFFECT_MOVE_SP, 0};
    return (struct decoded){(half & 0xff87) == 0x4780 ? EFFECT_CALL : EFFECT_NONE, 0}; /* blx Rm */
}

/* `word` has the first halfword on top. */
static struct decoded decode_wide(uint32_t word)
{
    uint32_t plain = (word >> 15 & 0x800) | (word >> 4 & 0x700) | (word & 0xff);
    uint32_t rotated = plain < 0x100 ? plain : rotate_right(0x80 | (plain & 0x7f), plain >> 7);
    if ((word & 0xffff0000) == 0xe92d0000 || (word & 0xffbf0e00) == 0xed2d0a00 ||
        (word & 0xffff0000) == 0xe8bd0000)
        return decode_arm(word);
    if ((word & 0xffff0fff) == 0xf84d0d04) /* str Rt, [sp, #-4]! */
        return (struct decoded){EFFECT_PUSH, 1u << (word >> 12 & 0xf)};
    if ((word & 0xfbff8f00) == 0xf1ad0d00) /* sub.w sp, sp, #N */
        return (struct decoded){EFFECT_RESERVE, rotated};
    if ((word & 0xfbff8f00) == 0xf2ad0d00) /* subw sp, sp, #N */
        return (struct decoded){EFFECT_RESERVE, plain};
    if ((word & 0xffef8f00) == 0xebad0d00) /* sub.w sp, sp, Rm */
        return (struct decoded){EFFECT_MOVE_SP, 0};
    return (struct decoded){(word & 0xf800c000) == 0xf000c000 ? EFFECT_CALL : EFFECT_NONE, 0};
}

static struct decoded decode(struct cursor *code, bool is_thumb)
{
    if (!is_thumb)
        return decode_arm((uint32_t)cursor_le(code, 4));
    uint32_t half = (uint32_t)cursor_le(code, 2);
    return half < 0xe800 ? decode_narrow(half)
                         : decode_wide(half << 16 | (uint32_t)cursor_le(code, 2));
}

static void push(struct frame_row *row, uint32_t mask, int64_t *depth)
{
    for (int slot = LR + 1; slot >= 0; slot--) {
        if (!(mask >> slot & 1))
            continue;
        *depth += WORD_SIZE;
        if (slot != SP)
            row->registers[slot] = (struct place){PLACE_SAVED, .offset = -*depth};
    }
}

/*
 * Either register may as well be given the address of a local. As a frame pointer it is set next to
 * the saved return address, or by gcc's Thumb code to the bottom of the frame.
 */
static bool is_frame_pointer(const struct frame_row *row, uint8_t slot, int64_t below_cfa)
{
    const struct place *link = &row->registers[LR], *saved = &row->registers[slot];
    return saved->kind == PLACE_SAVED &&
           (-below_cfa == saved->offset ||
            (link->kind == PLACE_SAVED && -below_cfa == link->offset));
}

bool arm_read_prologue(struct cursor code, bool is_thumb, struct frame_row *row)
{
    *row = row_at_entry(ROW_PROLOGUE, SP, LR);
    uint8_t pointer = is_thumb ? THUMB_FP : ARM_FP;
    int64_t depth = 0, base_depth = 0;
    bool is_known = true;
    for (int quiet = 0; code.left && (!depth || quiet < SETTLING_INSTRUCTIONS); quiet++) {
        struct decoded decoded = decode(&code, is_thumb);
        if (decoded.effect == EFFECT_CALL || (decoded.effect == EFFECT_RELEASE && depth))
            break;
        if (decoded.effect == EFFECT_MOVE_SP) {
            is_known = row->cfa.slot == pointer;
            break;
        }
        if (decoded.effect == EFFECT_PUSH)
            push(row, decoded.amount, &depth);
        else if (decoded.effect == EFFECT_RESERVE)
            depth += decoded.amount;
        else if (decoded.effect != EFFECT_SET_FP)
            continue;
        else if (is_frame_pointer(row, pointer, depth - decoded.amount) ||
                 (is_thumb && !decoded.amount && row->registers[pointer].kind == PLACE_SAVED)) {
            row->cfa.slot = pointer;
            base_depth = depth - decoded.amount;
        }
        quiet = 0;
    }
    row->cfa.offset = row->cfa.slot == SP ? depth : base_depth;
    return is_known;
}

bool arm_ends_in_call(const uint8_t code[4], bool is_thumb)
{
    struct cursor whole = cursor_make(code, 4), half = cursor_make(code + 2, 2);
    return (decode(&whole, is_thumb).effect == EFFECT_CALL && !whole.left) ||
           (is_thumb && decode(&half, true).effect == EFFECT_CALL && !half.failed);
}
