//! Reads a device's name.

use super::{Backend, Group};
use crate::Error;
use crate::opencl::{self, Adapter};

pub(super) fn parse(text: &str) -> Result<Backend, Error> {
    let name = text.trim().to_ascii_lowercase();
    let found = |adapter: Option<&Adapter>| {
        adapter.map(|adapter| Backend::OpenCl(adapter.index)).ok_or_else(|| {
            let list: Vec<_> = Backend::installed().map(|backend| format!("{backend:?}")).collect();
            Error::new(format!(
                "there is no device `{name}`: found {}; {}",
                list.join(", "),
                opencl::why_none()
            ))
        })
    };
    match (&*name, name.strip_prefix("opencl:").map(str::parse::<usize>)) {
        ("auto", _) => Ok(Backend::Auto),
        ("seq", _) => Ok(Backend::Seq),
        ("cpu", _) => Ok(Backend::Cpu),
        ("gpu" | "gpu:f64", _) => found(opencl::best_gpu(name.ends_with("f64"))),
        ("opencl" | "opencl:f64", _) => found(opencl::best(name.ends_with("f64"))),
        ("all", _) => Ok(all_hardware()),
        (_, Some(Ok(index))) => found(opencl::adapters().get(index)),
        _ if name.contains(',') => parse_group(&name),
        _ => {
            let known = "auto, seq, cpu, gpu, opencl, opencl:N, all, gpu:f64, opencl:f64, or a list such as cpu,opencl:0";
            Err(Error::new(format!("`{text}` is not the name of a device: expected {known}")))
        }
    }
}

/// Reads a list of names, such as `cpu,opencl:0`.
fn parse_group(list: &str) -> Result<Backend, Error> {
    let mut members = Vec::new();
    for name in list.split(',').map(str::trim) {
        let member = if name == "all" { Backend::Auto } else { parse(name)? };
        if !matches!(member, Backend::Cpu | Backend::OpenCl(_)) {
            return Err(Error::new(format!(
                "`{list}`: `{name}` cannot be in a group; list cpu, gpu or opencl:N"
            )));
        }
        if members.contains(&member) {
            return Err(Error::new(format!("`{list}` names {member:?} twice")));
        }
        members.push(member);
    }
    Ok(Backend::Group(Group::intern(members)))
}

/// The CPU, and each GPU and accelerator once. Any other OpenCL device is taken to be the CPU again.
fn all_hardware() -> Backend {
    let cards =
        || opencl::adapters().iter().filter(|adapter| adapter.info.is_gpu || adapter.info.is_accelerator);
    // Two drivers may offer the same card. Cards of one name count only under the first driver that has one.
    let is_first = |card: &&Adapter| {
        cards()
            .find(|other| other.info.name == card.info.name)
            .is_some_and(|first| first.info.identity == card.info.identity)
    };
    let members: Vec<_> = std::iter::once(Backend::Cpu)
        .chain(cards().filter(is_first).map(|card| Backend::OpenCl(card.index)))
        .collect();
    if members.len() == 1 { Backend::Cpu } else { Backend::Group(Group::intern(members)) }
}
