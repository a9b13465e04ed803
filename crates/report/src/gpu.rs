//! The GPUs' part of `report --json`.

use parlens_analysis::{Busy, GpuUse};
use parlens_model::gpu::Sensors;
use parlens_model::{Nanos, Rank};
use serde::Serialize;

#[derive(Serialize)]
pub struct GpuEntry<'a> {
    rank: Rank,
    gpu: usize,
    host: &'a str,
    name: &'a str,
    busy_s: Option<f64>,
    kernels_s: Option<f64>,
    copies_s: Option<f64>,
    overlap_s: Option<f64>,
    #[serde(flatten)]
    sensors: SensorSummary,
}

impl<'a> GpuEntry<'a> {
    pub fn of(gpu: &GpuUse<'a>) -> Self {
        let seconds = |part: fn(&Busy) -> Nanos| gpu.busy.as_ref().map(|busy| part(busy).seconds());
        Self {
            rank: gpu.rank,
            gpu: gpu.position,
            host: &gpu.device.host,
            name: &gpu.device.name,
            busy_s: seconds(Busy::any),
            kernels_s: seconds(|busy| busy.kernels),
            copies_s: seconds(|busy| busy.copies).filter(|_| !gpu.device.hides_copies),
            overlap_s: seconds(|busy| busy.both).filter(|_| !gpu.device.hides_copies),
            sensors: SensorSummary::of(&gpu.readings),
        }
    }
}

#[derive(Serialize)]
pub struct SensorSummary {
    pub mean_power_w: Option<f64>,
    pub mean_clock_mhz: Option<f64>,
    pub mean_memory_clock_mhz: Option<f64>,
    pub max_temperature_c: Option<u32>,
    pub max_memory_bytes: Option<u64>,
}

impl SensorSummary {
    pub fn of(readings: &[Sensors]) -> Self {
        let mean = |sensor: fn(&Sensors) -> Option<u32>| {
            let values: Vec<f64> = readings.iter().filter_map(sensor).map(f64::from).collect();
            (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
        };
        Self {
            mean_power_w: mean(|sensors| sensors.milliwatts).map(|milliwatts| milliwatts / 1000.0),
            mean_clock_mhz: mean(|sensors| sensors.core_mhz),
            mean_memory_clock_mhz: mean(|sensors| sensors.memory_mhz),
            max_temperature_c: readings.iter().filter_map(|sensors| sensors.celsius).max(),
            max_memory_bytes: readings.iter().filter_map(|sensors| sensors.used_bytes).max(),
        }
    }
}
