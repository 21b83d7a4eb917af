//! What `--device` can name on this machine, and why OpenCL is missing where it is.

use crate::Summary;
use crate::common::target::OpenCl;
use indicatif::HumanBytes;
use serde_json::json;

/// Lists the devices, under the key `devices` and as a table.
pub fn list() -> Summary {
    let mut summary = Summary::default();
    let mut entries = Vec::new();
    for device in hetdsl::devices() {
        let (spec, name) = (device.to_string(), device.name());
        let mut entry = json!({ "spec": spec, "name": name });
        let mut line = format!("{spec:<10} {name}");
        if let Some(OpenCl { is_gpu, has_f64, compute_units, memory, .. }) = device.run(OpenCl::current) {
            entry["opencl"] =
                json!({ "gpu": is_gpu, "f64": has_f64, "compute_units": compute_units, "memory": memory });
            let kind = if is_gpu { "GPU" } else { "CPU" };
            let precisions = if has_f64 { "f32 and f64" } else { "f32 only" };
            line +=
                &format!(" ({kind}, {compute_units} compute units, {}, {precisions})", HumanBytes(memory));
        }
        entries.push(entry);
        summary.say(line);
    }
    summary.set("devices", entries);
    if let Err(why) = "gpu".parse::<hetdsl::Device>() {
        summary.set("no_gpu", why.to_string());
        summary.say(format!("\n{why}"));
    }
    summary
}
