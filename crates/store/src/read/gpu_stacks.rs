//! Ends the stack of each call to a GPU's runtime in the code that made the call.
//!
//! The recorder hears of such a call from deep inside the runtime. Above the runtime come the
//! wrappers of its headers and, for a launch, a stub that the compiler has named after the kernel.

use parlens_model::{Callee, Class, Definitions, FrameId, Named, Stack, StackId};
use parlens_symbols::short_name;
use rustc_hash::FxHashSet;

/// `in_runtime` are the frames that lie in a runtime's own libraries.
pub fn trim(definitions: &mut Definitions, in_runtime: &FxHashSet<FrameId>) {
    let kernels: FxHashSet<String> =
        named(definitions, Class::Kernel).map(|(_, name)| name.to_owned()).collect();
    let stubs: FxHashSet<String> = kernels.iter().map(|name| short_name(name)).collect();
    let calls: Vec<(usize, String)> =
        named(definitions, Class::GpuCall).map(|(site, name)| (site, name.to_owned())).collect();
    for (site, call) in calls {
        let is_wrapper = |function: &str| {
            const PREFIXES: [&str; 5] =
                ["__cuda", "libcudart_static", "__device_stub_", "__wrapper__device_stub", "nvtx"];
            let short = short_name(function);
            let rest = short.strip_prefix(&call);
            rest.is_some_and(|rest| ["", "<…>", "_v2", "_ptsz", "_ptds"].contains(&rest))
                || PREFIXES.iter().any(|prefix| function.starts_with(prefix))
                || stubs.contains(&short)
        };
        definitions.sites[site].stack =
            trimmed(definitions, definitions.sites[site].stack, in_runtime, is_wrapper);
    }
    // A kernel's total must not take in the time of host code of the same name.
    for symbol in definitions.frames.iter_mut().flatten() {
        if kernels.contains(&symbol.function) {
            symbol.function += " [host]";
        }
    }
}

fn named(definitions: &Definitions, wanted: Class) -> impl Iterator<Item = (usize, &str)> {
    definitions.sites.iter().enumerate().filter_map(move |(position, site)| match &site.callee {
        Callee::Named(Named { name, class, .. }) if *class == wanted => Some((position, &**name)),
        _ => None,
    })
}

fn trimmed(
    definitions: &mut Definitions,
    mut stack: StackId,
    in_runtime: &FxHashSet<FrameId>,
    is_wrapper: impl Fn(&str) -> bool,
) -> StackId {
    while stack != StackId::EMPTY {
        let Stack { parent, frame } = definitions.stacks[stack.index()];
        let symbols = &definitions.frames[frame.index()];
        let kept = symbols.iter().take_while(|symbol| !is_wrapper(&symbol.function)).count();
        if kept == 0 || in_runtime.contains(&frame) {
            stack = parent;
        } else if kept == symbols.len() {
            break;
        } else {
            let frame = FrameId(definitions.frames.len() as u32);
            definitions.frames.push(symbols[..kept].to_vec());
            definitions.stacks.push(Stack { parent, frame });
            return StackId(definitions.stacks.len() as u32 - 1);
        }
    }
    stack
}
