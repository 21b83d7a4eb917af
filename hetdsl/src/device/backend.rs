//! What a device's name stands for: a back end, or a group of them that share each loop.

use crate::lock;
use crate::opencl::{self, Adapter};
use std::fmt;
use std::sync::Mutex;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Backend {
    Auto,
    Seq,
    Cpu,
    /// An index into [`opencl::adapters`].
    OpenCl(usize),
    /// An index for [`Group::get`].
    Group(usize),
}

/// There is one for each list of members that has been named, and it lives until the process ends.
pub(crate) struct Group {
    /// `cpu` and OpenCL devices.
    pub members: Vec<Backend>,
    pub name: String,
}

static GROUPS: Mutex<Vec<&'static Group>> = Mutex::new(Vec::new());

impl Group {
    /// The group with this index.
    pub fn get(index: usize) -> &'static Group {
        lock(&GROUPS)[index]
    }

    /// The index of the group of these members.
    pub fn intern(members: Vec<Backend>) -> usize {
        let mut groups = lock(&GROUPS);
        groups.iter().position(|group| group.members == members).unwrap_or_else(|| {
            let names: Vec<_> = members.iter().map(|member| member.name()).collect();
            groups.push(Box::leak(Box::new(Group { members, name: names.join(" + ") })));
            groups.len() - 1
        })
    }
}

impl Backend {
    /// `cpu`, and then each OpenCL device.
    pub fn installed() -> impl Iterator<Item = Backend> {
        std::iter::once(Backend::Cpu).chain((0..opencl::adapters().len()).map(Backend::OpenCl))
    }

    pub fn adapter(self) -> Option<&'static Adapter> {
        match self {
            Backend::OpenCl(index) => opencl::adapters().get(index),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Backend::Auto => "auto",
            Backend::Seq => "seq",
            Backend::Cpu => "cpu",
            Backend::OpenCl(index) => &opencl::adapters()[index].info.name,
            Backend::Group(index) => &Group::get(index).name,
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Backend::OpenCl(index) => f.pad(&format!("opencl:{index}")),
            Backend::Group(index) => {
                f.pad(&Group::get(index).members.iter().map(Backend::to_string).collect::<Vec<_>>().join(","))
            }
            _ => f.pad(self.name()),
        }
    }
}

impl fmt::Debug for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Backend::OpenCl(_) | Backend::Group(_) => write!(f, "{self} ({})", self.name()),
            _ => write!(f, "{self}"),
        }
    }
}
