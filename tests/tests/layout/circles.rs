//! Finds circles of imports among the entries of each folder. An entry is a file, or a whole folder.

use crate::imports::Import;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// For each entry, the entries beside it that it imports, each with one of those imports.
type Graph<'a> = BTreeMap<String, BTreeMap<String, &'a Import>>;

/// The shortest circle through each entry that is on one, as a list of imports.
pub fn find(imports: &BTreeSet<Import>) -> Vec<String> {
    let mut graph = Graph::new();
    for import in imports {
        let [from, to] = [&import.from, &import.to].map(|path| path.split('/').collect::<Vec<_>>());
        let depth = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
        // A folder's own module is one more entry of that folder.
        let entry = |path: &[&str]| [&path[..depth], &[path.get(depth).unwrap_or(&"mod")]].concat().join("/");
        graph.entry(entry(&from)).or_default().entry(entry(&to)).or_insert(import);
    }
    let circles: BTreeSet<_> = graph.keys().filter_map(|entry| shortest_circle(&graph, entry)).collect();
    let show = |Import { from, to }: &Import| format!("{from} -> {to}");
    circles.into_iter().map(|circle| circle.into_iter().map(show).collect::<Vec<_>>().join(", ")).collect()
}

fn shortest_circle<'a>(graph: &Graph<'a>, start: &str) -> Option<Vec<&'a Import>> {
    let (mut paths, mut seen) = (VecDeque::from([(start, Vec::new())]), BTreeSet::new());
    while let Some((entry, path)) = paths.pop_front() {
        for (next, import) in graph.get(entry).into_iter().flatten().filter(|(next, _)| seen.insert(*next)) {
            let mut path = [&path[..], &[*import]].concat();
            if next == start {
                let least = (0..path.len()).min_by_key(|at| path[*at])?;
                path.rotate_left(least);
                return Some(path);
            }
            paths.push_back((next, path));
        }
    }
    None
}
