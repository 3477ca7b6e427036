/*
 * A traced native call returns to a thunk in the agent, which then goes on to the caller. A thunk
 * stands for one return address for as long as the process lives, so nothing that happens to a
 * stack can lose that address: not longjmp, nor vfork, nor a library that copies stacks about.
 *
 * The address lies as far into the table as the thunk lies into its section. Assembly includes
 * this.
 */
#pragma once

#define THUNK_SECTION ".pyweft.thunks"
#define THUNK_TABLE_SECTION ".pyweft.returns"
#define THUNK_SIZE 16
#define THUNK_COUNT 131072 /* the first is not used, as unwinders look just before an address */
