//! Reads one context's counters through CUPTI's range profiler, which runs a kernel as often as they need.

use super::cupti::{Context, Cupti};
use crate::core::notebook;
use std::ffi::{CStr, CString};

const AUTO_RANGE: u64 = 1;
const KERNEL_REPLAY: u64 = 2;

pub struct Profiler {
    /// CUPTI's objects for the chip's metrics, and for the context.
    host: u64,
    object: u64,
    names: Vec<(&'static str, CString)>,
    /// The host object may refer to it.
    _available: Vec<u8>,
    configuration: Vec<u8>,
    readings: Vec<u8>,
}

/// Each of these functions takes a structure of its own size, a null pointer, and `words`. `slack` is
/// the bytes by which its last field falls short of a word. Returns the words as they were left.
///
/// # Safety
/// The words must be that function's, with every pointer among them valid.
unsafe fn call<const N: usize>(
    cupti: &Cupti,
    function: &CStr,
    words: [u64; N],
    slack: usize,
) -> Result<[u64; N], String> {
    #[repr(C)]
    struct Parameters<const N: usize>(usize, usize, [u64; N]);
    let mut parameters = Parameters(size_of::<Parameters<N>>() - slack, 0, words);
    // SAFETY: the caller's promise.
    unsafe { cupti.call(function, &mut parameters) }.map(|()| parameters.2)
}

fn at<T>(items: &mut [T]) -> u64 {
    items.as_mut_ptr() as u64
}

impl Profiler {
    /// A counter that this GPU does not have is left out, with a warning.
    pub fn open(
        cupti: &Cupti,
        context: Context,
        wanted: &'static [String],
    ) -> Result<Self, String> {
        let (mut device, context_word) = (0, context as u64);
        // SAFETY: as in CUPTI's headers. Each buffer has the size that CUPTI has asked for.
        unsafe {
            call(cupti, c"cuptiProfilerInitialize", [], 0)?;
            cupti.check((cupti.device_number)(context, &mut device))?;
            let [_, chip] = call(cupti, c"cuptiDeviceGetChipName", [device.into(), 0], 0)?;
            let ask = c"cuptiProfilerGetCounterAvailability";
            let [_, len, _] = call(cupti, ask, [context_word, 0, 0], 0)?;
            let mut available = vec![0u8; len as usize];
            call(cupti, ask, [context_word, len, at(&mut available)], 0)?;
            let [.., host] =
                call(cupti, c"cuptiProfilerHostInitialize", [0, chip, at(&mut available), 0], 0)?;

            let known = |name: &'static String| {
                let text = CString::new(&**name).ok()?;
                let mut pointer = [text.as_ptr()];
                let words = [host, at(&mut pointer), 1];
                if call(cupti, c"cuptiProfilerHostConfigAddMetrics", words, 0).is_err() {
                    notebook::warn(&format!("The GPU has no counter {name:?}."));
                    return None;
                }
                Some((&**name, text))
            };
            let names: Vec<_> = wanted.iter().filter_map(known).collect();
            if names.is_empty() {
                return Err("it has none of those that were named".into());
            }
            let [_, len] = call(cupti, c"cuptiProfilerHostGetConfigImageSize", [host, 0], 0)?;
            let mut configuration = vec![0; len as usize];
            call(
                cupti,
                c"cuptiProfilerHostGetConfigImage",
                [host, len, at(&mut configuration)],
                0,
            )?;

            let [_, object] = call(cupti, c"cuptiRangeProfilerEnable", [context_word, 0], 0)?;
            let mut profiler = Self {
                host,
                object,
                names,
                _available: available,
                configuration,
                readings: Vec::new(),
            };
            let mut pointers = profiler.pointers();
            let words = [object, at(&mut pointers), pointers.len() as u64, 1, 1, 0];
            let [.., len] = call(cupti, c"cuptiRangeProfilerGetCounterDataSize", words, 0)?;
            profiler.readings.resize(len as usize, 0);
            notebook::warn(
                "While counters are read, kernels run one at a time and perhaps several times each, so their times are not those of a plain run.",
            );
            Ok(profiler)
        }
    }

    fn pointers(&self) -> Vec<*const std::ffi::c_char> {
        self.names.iter().map(|(_, text)| text.as_ptr()).collect()
    }

    pub fn start(&mut self, cupti: &Cupti) -> Result<(), String> {
        let (object, readings, len) =
            (self.object, at(&mut self.readings), self.readings.len() as u64);
        let configuration = (self.configuration.len() as u64, at(&mut self.configuration));
        // One range in each pass, on one level, which is the first.
        let (modes, levels) = (AUTO_RANGE | KERNEL_REPLAY << 32, 1 | 1 << 16);
        let words =
            [object, configuration.0, configuration.1, len, readings, modes, 1, levels, 0, 1];
        // SAFETY: as in CUPTI's headers.
        unsafe {
            call(
                cupti,
                c"cuptiRangeProfilerCounterDataImageInitialize",
                [object, len, readings],
                0,
            )?;
            call(cupti, c"cuptiRangeProfilerSetConfig", words, 6)?;
            call(cupti, c"cuptiRangeProfilerStart", [object], 0).map(drop)
        }
    }

    /// Empty if no kernel has run since the start.
    pub fn stop(&mut self, cupti: &Cupti) -> Result<Vec<(&'static str, f64)>, String> {
        let (readings, len) = (at(&mut self.readings), self.readings.len() as u64);
        let (mut pointers, mut values) = (self.pointers(), vec![f64::NAN; self.names.len()]);
        // SAFETY: as in CUPTI's headers.
        unsafe {
            call(cupti, c"cuptiRangeProfilerStop", [self.object, 0, 0, 0], 7)?;
            call(cupti, c"cuptiRangeProfilerDecodeData", [self.object, 0], 0)?;
            let [.., ranges] =
                call(cupti, c"cuptiRangeProfilerGetCounterDataInfo", [readings, len, 0], 0)?;
            if ranges == 0 {
                return Ok(Vec::new());
            }
            let count = values.len() as u64;
            let words = [self.host, readings, len, 0, at(&mut pointers), count, at(&mut values)];
            call(cupti, c"cuptiProfilerHostEvaluateToGpuValues", words, 0)?;
        }
        Ok(self.names.iter().map(|&(name, _)| name).zip(values).collect())
    }

    pub fn close(self, cupti: &Cupti) {
        // SAFETY: as in CUPTI's headers.
        unsafe {
            let _ = call(cupti, c"cuptiRangeProfilerDisable", [self.object], 0);
            let _ = call(cupti, c"cuptiProfilerHostDeinitialize", [self.host], 0);
        }
    }
}
