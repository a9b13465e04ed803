// Code as assembly programmers leave it, and symbols as libc has them.
__asm__(".text\n"
        ".globl sizeless, no_unwind, sized\n"
        "sizeless: .cfi_startproc\n .skip 16\n .cfi_endproc\n"
        "no_unwind: .skip 16\n"
        ".type sized, %function\n"
        "sized: .skip 16\n .size sized, 16\n"
        ".skip 16\n");

volatile int sink;

int __lib_grab(int n) { return sink += n; }
int grab(int) __attribute__((weak, alias("__lib_grab")));

static __attribute__((noinline, used)) void secret(void) { sink = 3; }

void fortran_like_(void) { sink = 4; }
