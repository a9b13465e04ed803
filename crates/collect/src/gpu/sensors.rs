//! Reads an NVIDIA GPU's power, clocks, temperature and memory through NVML, outside the program.

use crate::node::{Node, TICK};
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use nvml_wrapper::{Device, Nvml};
use parlens_channel::clock::nanoseconds;
use parlens_model::gpu::Sensors;
use parlens_store::definition::Definition;
use rustix::time::ClockId;
use std::sync::Arc;
use std::time::Duration;

/// So that a short run has some readings too. Later ones come once a tick.
const EARLY_INTERVAL: Duration = Duration::from_millis(200);
const EARLY_READINGS: usize = 50;

/// On a thread of its own, since the driver can take long to answer.
pub fn watch(node: Arc<Node>, id: u32, uuid: [u8; 16]) {
    let _ = std::thread::Builder::new().spawn(move || {
        let library = "libnvidia-ml.so.1".as_ref();
        let nvml = Nvml::builder().lib_path(library).init();
        let name = format!("GPU-{}", uuid::Uuid::from_bytes(uuid));
        match nvml.as_ref().ok().and_then(|nvml| nvml.device_by_uuid(name).ok()) {
            Some(device) => keep_reading(&node, id, &device),
            None => node.warn(
                "NVML does not answer for a GPU, so its power, clocks and memory are not known.",
            ),
        }
    });
}

fn keep_reading(node: &Node, id: u32, device: &Device) {
    let intervals = std::iter::repeat_n(EARLY_INTERVAL, EARLY_READINGS);
    for interval in intervals.chain(std::iter::repeat(TICK)).take_while(|_| node.keeps_events()) {
        let sensors = Sensors {
            milliwatts: device.power_usage().ok(),
            core_mhz: device.clock_info(Clock::SM).ok(),
            memory_mhz: device.clock_info(Clock::Memory).ok(),
            celsius: device.temperature(TemperatureSensor::Gpu).ok(),
            used_bytes: device.memory_info().ok().map(|memory| memory.used),
        };
        if node.state.lock().active > 0 {
            let monotonic_ns = nanoseconds(ClockId::Monotonic);
            node.define(Definition::Sensors { device: id, monotonic_ns, sensors });
        }
        std::thread::sleep(interval);
    }
}
