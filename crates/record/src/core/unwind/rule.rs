//! Boils the unwind table's entry for one instruction down to three places on the stack.

use super::memory::Memory;
use super::modules::{self, Image, Scratch};
use crate::arch;
use crate::core::next;
use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EndianSlice, NativeEndian, Operation, Register,
    RegisterRule, UnwindExpression, UnwindSection, UnwindTableRow,
};
use parlens_channel::ring::Frame;

type Section = EhFrame<EndianSlice<'static, NativeEndian>>;
pub type Context = gimli::UnwindContext<usize, FixedStorage>;

pub struct FixedStorage;

impl gimli::UnwindContextStorage<usize> for FixedStorage {
    type Rules = [(Register, RegisterRule<usize>); 32];
    type Stack = [UnwindTableRow<usize, Self>; 4];
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(u8)]
pub enum Base {
    #[default]
    Nowhere,
    StackPointer,
    FramePointer,
    /// The canonical frame address: the caller's stack pointer.
    Frame,
}

#[derive(Clone, Copy, Default)]
#[repr(C, packed)]
pub struct Place {
    pub offset: i32,
    pub base: Base,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Step {
    Call,
    /// The frame that the kernel made for a signal handler.
    Signal,
    Outermost,
}

/// Where no way up is known, the places are `Nowhere`.
#[derive(Clone, Copy)]
pub struct Rule {
    pub frame: Frame,
    pub step: Step,
    pub frame_address: Place,
    /// The place holds the frame address, as in a function that realigns its stack.
    pub frame_address_is_saved: bool,
    pub return_address: Place,
    pub saved_frame_pointer: Place,
    pub is_recorder: bool,
    /// The recorder, the vDSO and linkage stubs, which no report should show.
    pub is_hidden: bool,
}

impl Rule {
    #[cold]
    #[inline(never)]
    pub fn find(
        address: u64,
        memory: &mut Memory,
        scratch: &mut Scratch,
        context: &mut Context,
    ) -> Self {
        let module = modules::find(address, memory, scratch);
        let is_recorder = next::is_ours(address as usize);
        let mut rule = Self {
            frame: module.map_or(Frame::UNKNOWN, |module| module.frame(address)),
            step: Step::Call,
            frame_address: Place::default(),
            frame_address_is_saved: false,
            return_address: Place::default(),
            saved_frame_pointer: Place::default(),
            is_recorder,
            is_hidden: is_recorder || module.is_some_and(|module| module.is_vdso),
        };
        if let Some(image) = module.and_then(|module| module.image.as_ref()) {
            rule.read_table(address, image, context);
        }
        rule
    }

    /// Sets the frame address last, so that a rule which is not understood leads nowhere.
    fn read_table(&mut self, address: u64, image: &Image, context: &mut Context) -> Option<()> {
        let from = |start: u64| {
            // SAFETY: a part of a loaded segment, which was just seen to be still there.
            image.unwind_segment.contains(&start).then(|| unsafe {
                std::slice::from_raw_parts(
                    start as *const u8,
                    (image.unwind_segment.end - start) as usize,
                )
            })
        };
        let bases = BaseAddresses::default().set_eh_frame_hdr(image.unwind_index);
        let index =
            EhFrameHdr::new(from(image.unwind_index)?, NativeEndian).parse(&bases, 8).ok()?;
        let start = index.eh_frame_ptr().direct().ok()?;
        let (section, bases) =
            (EhFrame::new(from(start)?, NativeEndian), bases.set_eh_frame(start));
        let entry = index
            .table()?
            .fde_for_address(&section, &bases, address, EhFrame::cie_from_offset)
            .ok()?;
        let row = entry.unwind_info_for_address(&section, &bases, context, address).ok()?;

        let place_of = |rule| match rule {
            RegisterRule::Offset(offset) => {
                Some(Place { base: Base::Frame, offset: i32::try_from(offset).ok()? })
            }
            RegisterRule::Expression(expression) => match evaluate(expression, &section)? {
                (place, Tail::Nothing) => Some(place),
                _ => None,
            },
            _ => None,
        };
        if entry.is_signal_trampoline() {
            self.step = Step::Signal;
        }
        self.return_address = match row.register(arch::RETURN_ADDRESS) {
            None | Some(RegisterRule::Undefined) => {
                self.step = Step::Outermost;
                return None;
            }
            Some(rule) => place_of(rule)?,
        };
        self.saved_frame_pointer = match row.register(arch::FRAME_POINTER) {
            None | Some(RegisterRule::Undefined | RegisterRule::SameValue) => Place::default(),
            Some(rule) => place_of(rule)?,
        };
        self.frame_address = match *row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => relative_to(register, offset)?,
            CfaRule::Expression(expression) => match evaluate(expression, &section)? {
                (place, Tail::Nothing) => place,
                (place, Tail::Dereference) => {
                    self.frame_address_is_saved = true;
                    place
                }
                (place, Tail::LinkageStub) => {
                    self.is_hidden = true;
                    Place { offset: arch::linkage_stub_frame(address), ..place }
                }
            },
        };
        Some(())
    }
}

fn relative_to(register: Register, offset: i64) -> Option<Place> {
    let base = match register {
        arch::STACK_POINTER => Base::StackPointer,
        arch::FRAME_POINTER => Base::FramePointer,
        _ => return None,
    };
    Some(Place { base, offset: offset.try_into().ok()? })
}

enum Tail {
    Nothing,
    Dereference,
    LinkageStub,
}

/// Compilers and linkers write only three kinds of expression, each a register and an offset first.
fn evaluate(expression: UnwindExpression<usize>, section: &Section) -> Option<(Place, Tail)> {
    let encoding = gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 4 };
    let mut operations = expression.get(section).ok()?.operations(encoding);
    let Operation::RegisterOffset { register, offset, .. } = operations.next().ok()?? else {
        return None;
    };
    let tail = match operations.next().ok()? {
        None => Tail::Nothing,
        Some(Operation::Deref { .. }) if operations.next().ok()?.is_none() => Tail::Dereference,
        Some(Operation::RegisterOffset { register: arch::RETURN_ADDRESS, .. }) => Tail::LinkageStub,
        Some(_) => return None,
    };
    Some((relative_to(register, offset)?, tail))
}
