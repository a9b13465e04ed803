//! Reads one context's counters through CUPTI's range profiler, which runs a kernel as often as they need.

use super::cupti::{Context, Cupti};
use crate::core::notebook;
use std::ffi::{CStr, CString};

/// In nanoseconds. It is always read, since CUPTI does not time a kernel that it counts.
pub const DURATION: &str = "gpu__time_duration.sum";
const AUTO_RANGE: u64 = 1;
const KERNEL_REPLAY: u64 = 2;

pub struct Profiler {
    /// CUPTI's objects for the chip's metrics, and for the context.
    host: u64,
    object: u64,
    pub device: u32,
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
            let available_at = at(&mut available);
            let host_with = |names: &[(&str, CString)]| {
                let words = [0, chip, available_at, 0];
                let [.., host] = call(cupti, c"cuptiProfilerHostInitialize", words, 0)?;
                let add = |(_, text): &(&str, CString)| {
                    let mut pointer = [text.as_ptr()];
                    let words = [host, at(&mut pointer), 1];
                    call(cupti, c"cuptiProfilerHostConfigAddMetrics", words, 0).map(drop)
                };
                let added = names.iter().try_for_each(add);
                added.map(|()| host).inspect_err(|_| close_host(cupti, host))
            };
            // An object that has refused one name refuses all later ones, so each is tried alone.
            let known = |name: &'static str| {
                let named = (name, CString::new(name).ok()?);
                let host = host_with(std::slice::from_ref(&named));
                let warn = |_| notebook::warn(&format!("The GPU has no counter {name:?}."));
                close_host(cupti, host.map_err(warn).ok()?);
                Some(named)
            };
            let mut names: Vec<_> = wanted.iter().filter_map(|name| known(name)).collect();
            if names.is_empty() {
                return Err("it has none of those that were named".into());
            }
            if names.iter().all(|&(name, _)| name != DURATION) {
                names.extend(known(DURATION));
            }
            let host = host_with(&names)?;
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
                device,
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
            close_host(cupti, self.host);
        }
    }
}

/// # Safety
/// `host` must be one of CUPTI's host objects, which is not used again.
unsafe fn close_host(cupti: &Cupti, host: u64) {
    // SAFETY: the caller's promise.
    let _ = unsafe { call(cupti, c"cuptiProfilerHostDeinitialize", [host], 0) };
}
