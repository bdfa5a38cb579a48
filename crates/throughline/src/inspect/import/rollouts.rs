//! How Codex's logs are related. A subagent's log or a fork names its parent in its first line, and
//! the parent names neither, so the first lines of all the logs nearby are read.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value;

use super::Records;
use crate::inspect::find;

/// Codex files its logs under the year, the month and the day.
const DATE_FOLDERS: usize = 3;

/// What a log's first line says of it.
pub struct RolloutHead {
    pub path: PathBuf,
    pub id: String,
    /// The conversation whose subagent this is.
    pub spawned_by: Option<String>,
    /// The conversation whose history this one may start with.
    pub copied_from: Option<String>,
}

impl RolloutHead {
    pub fn read(path: &Path) -> Option<Self> {
        let line: Value = Records::open(path).ok()?.read().ok()??;
        let meta = &line["payload"];
        let spawn = &meta["source"]["subagent"]["thread_spawn"];
        let spawned_by = spawn["parent_thread_id"].as_str();
        let spawned_by = spawned_by.or(meta["parent_thread_id"].as_str());
        let copied_from = meta["forked_from_id"].as_str().or(spawned_by);
        Some(Self {
            path: path.to_owned(),
            id: meta["id"].as_str()?.to_owned(),
            spawned_by: spawned_by.map(str::to_owned),
            copied_from: copied_from.map(str::to_owned),
        })
    }
}

/// The logs of one home, by their ids.
pub struct Relatives(HashMap<String, RolloutHead>);

impl Relatives {
    /// The subagents of the conversation `id`, oldest first.
    pub fn spawned_by(&self, id: &str) -> Vec<&RolloutHead> {
        let is_child = |head: &&RolloutHead| head.spawned_by.as_deref() == Some(id);
        let mut children: Vec<_> = self.0.values().filter(is_child).collect();
        children.sort_by_key(|head| head.path.file_name());
        children
    }

    /// The id of the earliest conversation that `head` descends from, or its own.
    pub fn founder<'a>(&'a self, head: &'a RolloutHead) -> &'a str {
        let mut founder = head.id.as_str();
        let mut parent = head.copied_from.as_deref();
        let mut visited = HashSet::new();
        while let Some(id) = parent
            && visited.insert(id)
        {
            founder = id;
            parent = self.0.get(id).and_then(|head| head.copied_from.as_deref());
        }
        founder
    }
}

/// Reads each home once, however many of its logs are imported and on whichever threads.
#[derive(Default)]
pub struct RolloutIndex(Mutex<HashMap<Vec<PathBuf>, Arc<Relatives>>>);

impl RolloutIndex {
    pub fn near(&self, log: &Path) -> Arc<Relatives> {
        let log = std::path::absolute(log).unwrap_or_else(|_| log.to_owned());
        let folder = log.parent().unwrap_or(&log);
        let trees = trees_around(folder);
        let key = trees.clone().unwrap_or_else(|| vec![folder.to_owned()]);
        let mut homes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let relatives = homes.entry(key).or_insert_with(|| {
            let logs = match trees {
                Some(trees) => trees.iter().flat_map(|tree| find::under(tree)).collect(),
                None => find::directly_in(folder),
            };
            let rollouts = logs.iter().filter(|log| is_rollout(log));
            let heads = rollouts.filter_map(|log| RolloutHead::read(log));
            let by_id = heads.map(|head| (head.id.clone(), head));
            Arc::new(Relatives(by_id.collect()))
        });
        Arc::clone(relatives)
    }
}

pub fn is_rollout(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b"rollout-")
}

/// The folders of logs that `folder` is a part of, if it is laid out as Codex does it.
fn trees_around(folder: &Path) -> Option<Vec<PathBuf>> {
    let is_number = |folder: &Path| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        name.parse::<u16>().is_ok()
    };
    let is_dated = folder.ancestors().take(DATE_FOLDERS).all(is_number);
    let tree = if is_dated {
        folder.ancestors().nth(DATE_FOLDERS)?
    } else {
        folder
    };
    if find::CODEX_FOLDERS.iter().any(|name| tree.ends_with(name)) {
        let both = find::CODEX_FOLDERS.map(|name| tree.with_file_name(name));
        return Some(both.to_vec());
    }
    is_dated.then(|| vec![tree.to_owned()])
}
