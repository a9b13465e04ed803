//! Questions about the output of `parlens report --json`.

use super::tally;
use serde_json::Value;
use std::collections::BTreeMap;
use std::ops::Deref;

pub struct Report(Value);

impl Deref for Report {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl Report {
    #[track_caller]
    pub fn parse(json: &str) -> Self {
        Self(serde_json::from_str(json).expect("a report in JSON"))
    }

    /// Checks that nothing was lost.
    #[track_caller]
    pub fn whole(self) -> Self {
        assert_eq!(self["complete"], true, "{}", self["warnings"]);
        assert_eq!(self["lost_events"], 0, "{}", self["warnings"]);
        self
    }

    #[track_caller]
    pub fn list(&self, key: &str) -> &[Value] {
        self[key].as_array().unwrap_or_else(|| panic!("{key} is not an array"))
    }

    /// One field of every rank.
    pub fn of_ranks(&self, key: &str) -> Vec<Value> {
        self.list("ranks").iter().map(|rank| rank[key].clone()).collect()
    }

    pub fn find_region(&self, name: &str) -> Option<&Value> {
        self.list("regions").iter().find(|region| region["name"] == name)
    }

    #[track_caller]
    pub fn region(&self, name: &str) -> &Value {
        let Some(region) = self.find_region(name) else {
            panic!("no {name} among {:#?}", self.paths().keys())
        };
        region
    }

    /// Zero for a region that never ran.
    pub fn calls(&self, name: &str) -> u64 {
        self.find_region(name).map_or(0, calls)
    }

    #[track_caller]
    pub fn inclusive_s(&self, name: &str) -> f64 {
        number(&self.region(name)["inclusive_s"])
    }

    pub fn mpi_calls(&self) -> BTreeMap<String, u64> {
        let regions = self.list("regions").iter().filter(|region| region["kind"] == "mpi");
        tally(regions.map(|region| (region["name"].as_str().unwrap(), calls(region))))
    }

    /// The number and the bytes of point-to-point messages.
    pub fn messages(&self) -> [u64; 2] {
        ["count", "bytes"].map(|key| self["messages"][key].as_u64().unwrap())
    }

    /// The calls on each path that ends in `name`, with the path written as `main > f > name`.
    pub fn paths_to(&self, name: &str) -> BTreeMap<String, u64> {
        let mut paths = self.paths();
        paths.retain(|path, _| path.rsplit(" > ").next() == Some(name));
        paths
    }

    /// The entries of `call_paths` whose path ends in `names`.
    pub fn entries_ending(&self, names: &str) -> Vec<&Value> {
        let entries = self.list("call_paths").iter();
        entries.filter(|entry| path(entry).ends_with(names)).collect()
    }

    /// The one entry of `call_paths` whose path ends in `names`.
    #[track_caller]
    pub fn entry(&self, names: &str) -> &Value {
        let [entry] = self.entries_ending(names)[..] else {
            panic!("not exactly one {names} in {:#?}", self.paths().keys())
        };
        entry
    }

    fn paths(&self) -> BTreeMap<String, u64> {
        let paths: Vec<_> =
            self.list("call_paths").iter().map(|it| (path(it), calls(it))).collect();
        tally(paths.iter().map(|(path, calls)| (path.as_str(), *calls)))
    }
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

fn calls(entry: &Value) -> u64 {
    entry["calls"].as_u64().unwrap_or(0)
}

fn path(entry: &Value) -> String {
    let names = entry["path"].as_array().unwrap().iter().map(|name| name.as_str().unwrap());
    names.collect::<Vec<_>>().join(" > ")
}
