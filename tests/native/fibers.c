/*
 * Usage: fibers KIND [wait]. Runs first, second and burn on a stack of their own; with `wait`, it
 * says "ready" there and sleeps. The kinds are ways in which libraries start such a stack.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "burn.h"

enum {
    SIZE = 256 << 10
};

static int waits;

FRAME void second(void)
{
    if (waits) {
        puts("ready");
        fflush(stdout);
        pause();
    }
    burn(0.15);
    exit(0);
}

void first(void)
{
    second();
}

FRAME void by_context(char *stack)
{
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){stack, .ss_size = SIZE};
    makecontext(&context, first, 0);
    setcontext(&context);
}

#ifdef __x86_64__
/* None of these has unwind tables. */
void jump_to(char *top, void (*function)(void), void *return_address);
void call_on(char *top, void (*function)(void)), finish(void), routine(void);
void by_tail_call(void (*function)(void)), realigned(void);
__asm__(".text\n"
        /* As Boost.Context and Go start a stack. */
        ".type jump_to,@function\n"
        "jump_to: mov %rdi,%rsp; push %rdx; xor %ebp,%ebp; jmp *%rsi\n"
        ".size jump_to,.-jump_to\n"
        ".type stub,@function\n"
        "stub: .fill 8,1,0x90\n"
        "finish: hlt\n"
        ".size stub,.-stub\n"
        /* As a goroutine: frame records, and a dead return address among the locals. */
        ".type routine,@function\n"
        "routine: sub $0x18,%rsp; mov %rbp,0x10(%rsp); lea 0x10(%rsp),%rbp\n"
        "    lea handler(%rip),%rax; call *%rax\n"
        "dead: hlt\n"
        ".size routine,.-routine\n"
        ".type handler,@function\n"
        "handler: push %rbp; mov %rsp,%rbp; lea dead(%rip),%rax; push %rax; push %rax; call first\n"
        ".size handler,.-handler\n"
        /* As cgo calls C: on another stack, with nothing there that leads back. */
        ".type call_on,@function\n"
        "call_on: mov %rdi,%rsp; xor %ebp,%ebp; call *%rsi\n"
        ".size call_on,.-call_on\n"
        ".type by_tail_call,@function\n"
        "by_tail_call: jmp relay\n"
        ".size by_tail_call,.-by_tail_call\n"
        ".type relay,@function\n"
        "relay: push %rbp; xor %ebp,%ebp; call *%rdi\n"
        ".size relay,.-relay\n"
        /* As GCC realigns a stack: with a copy of the return address. */
        ".type realigned,@function\n"
        "realigned: push (%rsp); xor %ebp,%ebp; push %rbp; push %rbp; call first\n"
        ".size realigned,.-realigned\n");

static ucontext_t scheduler, task;
static char *system_top;

static void run_task(void)
{
    call_on(system_top, first);
}

/* Its callers stay on the system's stack, where they unwind well, but have not called `first`. */
static void schedule(void)
{
    char here[64];
    system_top = (char *)((uintptr_t)here & ~(uintptr_t)15);
    getcontext(&task);
    task.uc_stack = (stack_t){malloc(SIZE), .ss_size = SIZE};
    makecontext(&task, run_task, 0);
    swapcontext(&scheduler, &task);
}

static void skipped(void)
{
    by_tail_call(first);
}

static void (*volatile indirect)(void);
#endif

int main(int argc, char **argv)
{
    char on_main_stack[SIZE], *stack = aligned_alloc(16, SIZE);
    const char *kind = argv[1];
    waits = argc > 2;
    if (strcmp(kind, "context") == 0 || strcmp(kind, "context-on-main-stack") == 0)
        by_context(kind[7] ? on_main_stack : stack);
#ifdef __x86_64__
    if (strcmp(kind, "label") == 0 || strcmp(kind, "zero") == 0)
        jump_to(stack + SIZE, first, *kind == 'l' ? finish : NULL);
    if (strcmp(kind, "records") == 0)
        jump_to(stack + SIZE, routine, finish);
    indirect = strcmp(kind, "borrowed") == 0 ? schedule : skipped;
    if (strcmp(kind, "realigned") == 0)
        indirect = realigned;
    indirect();
#endif
    return 1;
}
