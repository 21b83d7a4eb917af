//! The solvers on offer. A request's JSON in; a checked command line out, or a refusal that names its key.
//!
//! Keys, types, defaults and help are read from the command line's definition, and a request is parsed by it, so
//! a new flag needs nothing here.

use super::flags::{self, Flag};
use super::kernels::{self, Kernel};
use super::limits::MAX_PROBLEMS;
use super::refusal::{Problem, Refusal};
use crate::common::{in_precision, settle};
use crate::{Float, Kernels, Options, Solver, acoustic, bioheat, cavity, mandelbrot, potential, water};
use axum::http::StatusCode;
use clap::{ArgMatches, Command, FromArgMatches};
use serde_json::{Map, Value, json};
use std::error::Error as _;
use std::sync::{Arc, OnceLock};

/// What the service needs of a solver, beyond its flags.
pub trait Served: Solver + Default + FromArgMatches {
    /// The key that decides how much memory it needs.
    const SIZE: &str;
    /// Flags that mean nothing without a file.
    const FOR_FILES: &[&str] = &[];
    /// The files that hold its loops: each one's path under `src/`, and its text.
    const SOURCES: &[(&str, &str)];

    /// Quickly refuses what is past the service's limits, and whatever `solve` would refuse on the current device.
    fn admit<T: Float>(&self, kernels: Kernels) -> crate::Result<()>;

    /// Launches its kernels on a small case in its own precision, the chief one first.
    fn demonstrate() -> crate::Result<()>;
}

pub struct Catalogue(Vec<Arc<Entry>>);

pub struct Entry {
    pub name: &'static str,
    command: Command,
    /// The solver's own flags, and then those of [`Options`].
    flags: Vec<Flag>,
    own_flags: usize,
    admit: fn(&ArgMatches) -> Result<(), (crate::Error, &'static str)>,
    inspect: fn() -> crate::Result<Vec<Kernel>>,
    kernels: OnceLock<crate::Result<Vec<Kernel>>>,
}

/// A request that is fit to run.
pub struct Order {
    pub solver: Arc<Entry>,
    /// What the client gave, under the keys' usual spelling.
    pub request: Map<String, Value>,
    /// The arguments after the subcommand.
    pub words: Vec<String>,
}

impl Catalogue {
    pub fn new(program: &Command) -> Self {
        let entries = [
            Entry::new::<cavity::Params>(program),
            Entry::new::<potential::Params>(program),
            Entry::new::<mandelbrot::Params>(program),
            Entry::new::<water::Params>(program),
            Entry::new::<bioheat::Params>(program),
            Entry::new::<acoustic::Params>(program),
        ];
        Self(entries.map(Arc::new).into())
    }

    pub fn entries(&self) -> &[Arc<Entry>] {
        &self.0
    }

    /// Or what to tell the client.
    pub fn find(&self, name: &Value) -> Result<&Arc<Entry>, String> {
        let names: Vec<_> = self.0.iter().map(|entry| entry.name).collect();
        self.0.iter().find(|entry| name == entry.name).ok_or_else(|| match name.as_str() {
            Some(name) => format!("there is no solver `{name}`; {}", suggest(name, &names)),
            None => format!("solver must be one of {}", names.join(", ")),
        })
    }

    pub fn order(&self, body: &[u8]) -> Result<Order, Refusal> {
        let mut given: Map<String, Value> = serde_json::from_slice(body).map_err(|cause| {
            Refusal::new(StatusCode::BAD_REQUEST, format!("the body must be a JSON object: {cause}"))
        })?;
        let name = given.remove("solver").unwrap_or_default();
        let solver =
            self.find(&name).map_err(|error| Refusal::of(Problem::of("solver", error), Vec::new()))?;
        let first = match solver.order(&given) {
            Ok(order) => return Ok(order),
            Err(problem) => problem,
        };
        // A solver stops at its first complaint, so it is asked again without each key that it complains of.
        let mut problems = vec![first];
        while problems.len() < MAX_PROBLEMS
            && let Some(field) = &problems[problems.len() - 1].field
            && let Some(key) = key_for(&given, field)
        {
            given.remove(&key);
            let Err(problem) = solver.order(&given) else { break };
            // One about a key that was not given may be only the default's.
            if problem.field.as_ref().and_then(|field| key_for(&given, field)).is_none() {
                break;
            }
            problems.push(problem);
        }
        Err(Refusal::of(problems.remove(0), problems))
    }
}

/// How the client spelled `field`, if it gave it.
fn key_for(given: &Map<String, Value>, field: &str) -> Option<String> {
    given.keys().find(|key| key.replace('_', "-") == field.replace('_', "-")).cloned()
}

impl Entry {
    /// A flag is offered if it is also a serde key, which leaves out those that only steer files.
    fn new<P: Served>(program: &Command) -> Self {
        let command = program.find_subcommand(P::NAME).expect("every solver is a subcommand").clone();
        let offered = |defaults: Value| -> Vec<_> {
            let keys = command.get_arguments().filter(|arg| defaults.get(arg.get_id().as_str()).is_some());
            keys.filter_map(Flag::new).filter(|flag| !P::FOR_FILES.contains(&&*flag.long)).collect()
        };
        let mut flags = offered(json!(P::default()));
        let own_flags = flags.len();
        flags.extend(offered(json!(Options::default())));
        let (admit, inspect) = (admit::<P>, kernels::inspect::<P>);
        Self { name: P::NAME, command, flags, own_flags, admit, inspect, kernels: OnceLock::new() }
    }

    /// The JSON Schema of its requests. An object's keys have no order, so two lists give the form's.
    pub fn schema(&self) -> Value {
        let mut properties: Map<_, _> =
            self.flags.iter().map(|flag| (flag.key.clone(), flag.schema())).collect();
        properties.insert("solver".into(), json!({ "type": "string", "const": self.name }));
        let keys: Vec<_> = self.flags.iter().map(|flag| &flag.key).collect();
        let (own, common) = keys.split_at(self.own_flags);
        json!({
            "type": "object", "description": self.command.get_about().map(ToString::to_string),
            "required": ["solver"], "additionalProperties": false, "properties": properties,
            "x-parameters": own, "x-options": common,
        })
    }

    pub fn kernels(&self) -> &crate::Result<Vec<Kernel>> {
        self.kernels.get_or_init(self.inspect)
    }

    fn order(self: &Arc<Self>, given: &Map<String, Value>) -> Result<Order, Problem> {
        let (mut request, mut words) = (Map::from_iter([("solver".into(), self.name.into())]), Vec::new());
        for (spelled, value) in given {
            let flag = self.flag(spelled)?;
            words.extend(self.word(flag, value).map_err(|error| Problem::of(&flag.key, error))?);
            if request.insert(flag.key.clone(), value.clone()).is_some() {
                return Err(Problem::of(&flag.key, format!("{} is given twice", flag.key)));
            }
        }
        let order = Order { solver: self.clone(), request, words };
        let matches = self.parse(&order.words).map_err(|cause| order.problem(&gist(&cause), None))?;
        (self.admit)(&matches).map_err(|(cause, key)| order.problem(&cause.to_string(), Some(key)))?;
        Ok(order)
    }

    fn flag(&self, spelled: &str) -> Result<&Flag, Problem> {
        let key = spelled.replace('_', "-");
        self.flags.iter().find(|flag| flag.key == key).ok_or_else(|| {
            let withheld = self
                .command
                .get_arguments()
                .find(|arg| arg.get_long() == Some(&key) || arg.get_id().as_str().replace('_', "-") == key);
            let keys: Vec<_> = self.flags.iter().map(|flag| &*flag.key).collect();
            let error = match withheld {
                Some(arg) if flags::is_path(arg) => format!("{key} is a path, and the service takes none"),
                Some(_) => format!("{key} is only for the command line"),
                None => format!("{} has no key `{spelled}`; {}", self.name, suggest(&key, &keys)),
            };
            Problem::of(spelled, error)
        })
    }

    /// Parses the flag alone, so that a bad value is known to be this one.
    fn word(&self, flag: &Flag, value: &Value) -> Result<Option<String>, String> {
        let word = flag.word(value)?;
        match self.parse(word.as_slice()).as_ref().map_err(|error| error.source()) {
            Err(Some(cause)) => Err(format!("{} cannot be {value}: {cause}", flag.key)),
            _ => Ok(word),
        }
    }

    fn parse(&self, words: &[String]) -> Result<ArgMatches, clap::Error> {
        self.command.clone().no_binary_name(true).try_get_matches_from(words)
    }
}

impl Order {
    /// A message for the command line, reworded for a client. It is about the first flag that it names and the
    /// client gave, or else the first that it names, or else `otherwise`.
    pub fn problem(&self, message: &str, otherwise: Option<&str>) -> Problem {
        let mut parts = message.split("--");
        let (mut error, mut named) = (parts.next().unwrap_or_default().to_string(), Vec::new());
        for part in parts {
            let end = part.find(|c: char| !c.is_ascii_alphanumeric() && c != '-').unwrap_or(part.len());
            match self.solver.flags.iter().find(|flag| flag.long == part[..end]) {
                Some(flag) => {
                    named.push(&*flag.key);
                    error.extend([&flag.key, &part[end..]]);
                }
                None => error.extend(["--", part]),
            }
        }
        let given = named.iter().find(|&&key| self.request.contains_key(key));
        Problem { error, field: given.or(named.first()).copied().or(otherwise).map(Into::into) }
    }
}

/// With an error comes the key to blame if it names no flag.
fn admit<P: Served>(matches: &ArgMatches) -> Result<(), (crate::Error, &'static str)> {
    let parsed = "the matches are this solver's";
    let params = P::from_arg_matches(matches).expect(parsed);
    let options = Options::from_arg_matches(matches).expect(parsed);
    let (device, precision, _) = settle::<P>(&options).map_err(|cause| (cause, "device"))?;
    let admitted = device.try_run(|| in_precision!(precision, T => params.admit::<T>(options.kernels)));
    admitted.map_err(|cause| (cause.into(), "device"))?.map_err(|cause| (cause, P::SIZE))
}

/// clap's message, without its advice on usage.
fn gist(error: &clap::Error) -> String {
    let text = error.to_string();
    let first = text.lines().take_while(|line| !line.is_empty()).map(str::trim).collect::<Vec<_>>().join(" ");
    first.trim_start_matches("error: ").into()
}

fn suggest(word: &str, known: &[&str]) -> String {
    let word = word.to_lowercase();
    let likeness = |name: &str| {
        strsim::normalized_damerau_levenshtein(&word, name).max(strsim::jaro_winkler(&word, name) - 0.35)
    };
    // The comparison is quadratic, and a long word is no slip of the pen.
    let candidates = known.iter().rev().filter(|_| word.len() < 64).map(|name| (likeness(name), name));
    match candidates.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((0.5.., name)) => format!("did you mean `{name}`?"),
        _ => format!("there are {}", known.join(", ")),
    }
}
