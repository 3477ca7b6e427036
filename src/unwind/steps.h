/* Works out the steps of abi/walk/frame_step.h, and hands them to the kernel. */
#pragma once

#include "unwind/native_stack.h"

/* 0 if the rule needs more than SP and FP. */
frame_step step_of_rule(const struct rule *rule);

/* The same step taken from FP, or 0 if it saves no frame record that FP could point to. */
frame_step step_by_record(frame_step step);

/* Turns a frame's SP, FP and PC into its caller's and forgets the rest, or else leaves them all. */
enum rule_result step_apply(frame_step step, const struct snapshot *snapshot,
                            struct registers *registers);

/*
 * Enters the steps of a stack that has been unwound, so that the next one like it can be walked.
 * Unless `always`, that is only if most of its frames keep a frame pointer.
 */
void steps_teach(struct step_slot table[STEP_TABLE_SLOTS], const struct native_stack *stack,
                 bool always);
