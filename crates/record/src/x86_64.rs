//! Everything that is particular to the processor: entry stubs, the two thread-local words and registers.

use std::arch::{asm, global_asm, naked_asm};

pub const PAGE: usize = 4096;

pub const STACK_POINTER: gimli::Register = gimli::X86_64::RSP;
pub const FRAME_POINTER: gimli::Register = gimli::X86_64::RBP;
pub const RETURN_ADDRESS: gimli::Register = gimli::X86_64::RA;

#[derive(Clone, Copy)]
pub struct Registers {
    pub ip: u64,
    pub sp: u64,
    pub bp: u64,
}

impl Registers {
    pub fn interrupted(context: &libc::ucontext_t) -> Self {
        let get = |register: i32| context.uc_mcontext.gregs[register as usize] as u64;
        Self { ip: get(libc::REG_RIP), sp: get(libc::REG_RSP), bp: get(libc::REG_RBP) }
    }
}

/// The size of a procedure linkage table stub's frame at `ip`: each pushes one word, 11 bytes in.
pub const fn linkage_stub_frame(ip: u64) -> i32 {
    if ip & 15 >= 11 { 16 } else { 8 }
}

// `thread_local!` in a shared library goes through `__tls_get_addr`, which is slower and may allocate.
global_asm!(
    ".section .tbss,\"awT\",@nobits",
    ".balign 8",
    ".globl parlens_thread",
    ".hidden parlens_thread",
    "parlens_thread: .zero 16",
    ".text",
);

#[inline(always)]
pub fn thread_word<const WORD: usize>() -> usize {
    let word;
    // SAFETY: reads this thread's own word.
    unsafe {
        asm!(
                   "mov {0}, [rip + parlens_thread@GOTTPOFF]",
                   "mov {0}, fs:[{0} + {1}]",
                   out(reg) word,
        const 8 * WORD,
                   options(nostack, preserves_flags),
               );
    }
    word
}

/// Also a compiler barrier, so that a signal handler which sees the word sees all earlier writes.
#[inline(always)]
pub fn set_thread_word<const WORD: usize>(word: usize) {
    // SAFETY: writes this thread's own word.
    unsafe {
        asm!(
                   "mov {0}, [rip + parlens_thread@GOTTPOFF]",
                   "mov fs:[{0} + {2}], {1}",
                   out(reg) _,
                   in(reg) word,
        const 8 * WORD,
                   options(nostack, preserves_flags),
               );
    }
}

#[inline(always)]
pub fn stack_pointer() -> u64 {
    let pointer;
    // SAFETY: reads a register.
    unsafe { asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer
}

/// # Safety
/// `top` must be the 16-byte aligned end of enough unused memory.
pub unsafe fn run_on_stack(top: *mut u8, mut work: &mut dyn FnMut()) {
    extern "C" fn run(work: &mut &mut dyn FnMut()) {
        work();
    }
    // SAFETY: r12 survives the call, and brings the stack pointer back.
    unsafe {
        asm!(
            "mov r12, rsp",
            "mov rsp, {top}",
            "call {run}",
            "mov rsp, r12",
            top = in(reg) top,
            run = sym run,
            in("rdi") &raw mut work,
            out("r12") _,
            clobber_abi("C"),
        );
    }
}

/// Both registers in which a function may return its value.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Returned {
    pub word: u64,
    pub float: f64,
}

/// An intercepted call, as [`capture`] lays it out on the stack: six register arguments, the frame
/// pointer, the return address, and then the caller's stack arguments.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Call(*mut u64);

impl Call {
    #[inline(always)]
    fn slot(self, position: usize) -> *mut u64 {
        self.0.wrapping_add(if position < 6 { position } else { position + 2 })
    }

    #[inline(always)]
    pub fn argument(self, position: usize) -> u64 {
        // SAFETY: the slot is in our own frame or in the caller's.
        unsafe { *self.slot(position) }
    }

    /// # Safety
    /// The function must have that many arguments.
    #[inline(always)]
    pub unsafe fn set_argument(self, position: usize, value: u64) {
        // SAFETY: a function owns its argument slots.
        unsafe { *self.slot(position) = value }
    }

    /// The caller's registers as they will be when the call returns.
    #[inline(always)]
    pub fn caller(self) -> Registers {
        // SAFETY: `capture` and the call instruction wrote these words.
        unsafe { Registers { bp: *self.0.add(6), ip: *self.0.add(7), sp: self.0.add(8) as u64 } }
    }

    /// Makes the same call to `target`.
    ///
    /// # Safety
    /// `target` must take at most `count` integer or pointer arguments, and `count` be at most 18.
    #[inline(always)]
    pub unsafe fn forward(self, target: usize, count: usize) -> Returned {
        macro_rules! call {
            ($($position:literal)*) => {{
                type Target = unsafe extern "C-unwind" fn($(call!(@word $position)),*) -> Returned;
                // SAFETY: a function ignores the arguments that it does not take.
                unsafe {
                    std::mem::transmute::<usize, Target>(target)(
                        $(if $position < count.max(6) { self.argument($position) } else { 0 }),*
                    )
                }
            }};
            (@word $position:literal) => { u64 };
        }
        match count {
            0..=6 => call!(0 1 2 3 4 5),
            7..=8 => call!(0 1 2 3 4 5 6 7),
            _ => call!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17),
        }
    }
}

/// The word that holds the return address of a call made with this stack pointer.
pub const fn return_slot(caller_sp: u64) -> u64 {
    caller_sp - 8
}

/// Calls the handler in r11 with a [`Call`] and the number in r10d.
#[unsafe(naked)]
pub unsafe extern "C" fn capture() {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 56",
        ".cfi_adjust_cfa_offset 56",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        "mov [rsp + 48], rbp",
        "mov rdi, rsp",
        "mov esi, r10d",
        "call r11",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "ret",
        ".cfi_endproc",
    )
}

/// Exports a [`callback`].
macro_rules! entry {
    ($name:ident, $number:literal, $handler:path) => {
        callback!(
            #[unsafe(no_mangle)]
            $name,
            $number,
            $handler
        );
    };
}

/// Defines `$name`, which calls `extern "C-unwind" fn $handler(Call, u32) -> Returned`.
macro_rules! callback {
    ($(#[$attribute:meta])? $visibility:vis $name:ident, $number:literal, $handler:path) => {
        #[unsafe(naked)]
        $(#[$attribute])?
        $visibility unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                "mov r10d, {number}",
                "lea r11, [rip + {handler}]",
                "jmp {capture}",
                number = const $number,
                handler = sym $handler,
                capture = sym crate::arch::capture,
            )
        }
    };
}

/// Exports `$name`, which calls `extern "C" fn $before(u32) -> usize` and then jumps to the address
/// that it returns. No frame of ours remains, so this suits functions of any number of arguments.
macro_rules! detour {
    ($name:ident, $number:literal, $before:path) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                "push rax; push rdi; push rsi; push rdx; push rcx; push r8; push r9",
                "mov edi, {number}",
                "call {before}",
                "mov r11, rax",
                "pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi; pop rax",
                "jmp r11",
                number = const $number,
                before = sym $before,
            )
        }
    };
}

/// Exports a two-argument `$name`, whose handler is also given the caller's ip, sp and bp.
macro_rules! entry_with_caller {
    ($name:ident, $handler:path) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                "mov rdx, [rsp]",
                "lea rcx, [rsp + 8]",
                "mov r8, rbp",
                "jmp {handler}",
                handler = sym $handler,
            )
        }
    };
}
