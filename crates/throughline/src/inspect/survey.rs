//! Reads many logs, a few at a time, and keeps only the sums of each.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::SystemTime;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use throughline_context::Timestamp;

use super::import::{LogReader, seems_a_subagent_s};
use super::log::{CallKey, LogWriter};
use super::period::{Counting, Period};
use super::summary::{project_of, title_of};
use super::sums::{Replaying, Sums};
use super::timeline::Timeline;

/// Each thread holds one log in memory, and beyond this many the disk sets the pace.
const MOST_THREADS: usize = 8;

/// What is kept of a log.
pub struct SurveyedLog {
    pub path: PathBuf,
    pub agent: LogWriter,
    pub title: String,
    pub project: String,
    pub skipped_lines: usize,
    pub sums: Sums,
    started: Timestamp,
    modified: Option<SystemTime>,
    subagent_files: Vec<PathBuf>,
    /// Those of all its calls, whether they count or not.
    keys: Vec<CallKey>,
}

#[derive(Serialize)]
pub struct SkippedLog {
    pub path: String,
    /// It names the file at fault, which may be a subagent's.
    pub error: String,
}

#[derive(Default)]
pub struct Survey {
    /// Oldest first.
    pub logs: Vec<SurveyedLog>,
    pub skipped: Vec<SkippedLog>,
    /// Copies of calls, which were left out.
    pub repeated_calls: usize,
}

struct Assignment {
    path: PathBuf,
    counting: Counting,
}

pub struct Surveyor<'a> {
    reader: &'a LogReader<'a>,
    period: Period,
    replaying: Replaying,
    /// It is drawn only if standard error is a terminal.
    progress: ProgressBar,
}

impl<'a> Surveyor<'a> {
    pub fn new(reader: &'a LogReader<'a>, period: Period, replaying: Replaying) -> Self {
        let style = ProgressStyle::with_template("Reading logs {wide_bar} {pos}/{len}")
            .expect("the template is valid");
        Self {
            reader,
            period,
            replaying,
            progress: ProgressBar::new(0).with_style(style),
        }
    }

    pub fn survey(self, paths: Vec<PathBuf>) -> Survey {
        let (subagents, conversations): (Vec<_>, Vec<_>) = distinct(paths)
            .into_iter()
            .partition(|path| seems_a_subagent_s(path));
        let mut survey = Survey::default();
        self.add_logs(&mut survey, conversations);

        // A subagent's log stands by itself only if its conversation's is gone.
        let included = survey.logs.iter().flat_map(|log| &log.subagent_files);
        let included: HashSet<_> = included
            .filter_map(|file| file.canonicalize().ok())
            .collect();
        let mut orphans = subagents;
        orphans.retain(|path| !included.contains(path));
        self.add_logs(&mut survey, orphans);

        self.leave_out_repeats(&mut survey);
        self.progress.finish_and_clear();
        survey
    }

    fn add_logs(&self, survey: &mut Survey, paths: Vec<PathBuf>) {
        let assign = |path| self.assignment(path, HashSet::new());
        let assignments: Vec<_> = paths.into_iter().map(assign).collect();
        self.carry_out(survey, &assignments);
    }

    /// Resumed and forked logs repeat calls, and each call belongs to the oldest log that has it.
    /// Which that is cannot be known until all are read, so the others are read a second time.
    fn leave_out_repeats(&self, survey: &mut Survey) {
        let calls_in =
            |logs: &[SurveyedLog]| -> usize { logs.iter().map(|log| log.sums.total.calls).sum() };
        let calls_with_repeats = calls_in(&survey.logs);
        let mut seen = HashSet::new();
        let mut assignments = Vec::new();
        for mut log in std::mem::take(&mut survey.logs) {
            let keys = std::mem::take(&mut log.keys);
            let repeats: HashSet<_> = keys
                .iter()
                .copied()
                .filter(|key| seen.contains(key))
                .collect();
            seen.extend(keys);
            if repeats.is_empty() {
                survey.logs.push(log);
            } else if log.sums.total.calls > 0 {
                assignments.push(self.assignment(log.path, repeats));
            }
        }
        self.carry_out(survey, &assignments);
        // A log that is in use may have grown between its two readings.
        survey.repeated_calls = calls_with_repeats.saturating_sub(calls_in(&survey.logs));
    }

    fn assignment(&self, path: PathBuf, repeats: HashSet<CallKey>) -> Assignment {
        let period = self.period;
        let counting = Counting { period, repeats };
        Assignment { path, counting }
    }

    fn carry_out(&self, survey: &mut Survey, assignments: &[Assignment]) {
        self.progress.inc_length(assignments.len() as u64);
        let next = AtomicUsize::new(0);
        let work = || {
            let mut results = Vec::new();
            while let Some(assignment) = assignments.get(next.fetch_add(1, Ordering::Relaxed)) {
                results.push((&assignment.path, self.read(assignment)));
                self.progress.inc(1);
            }
            results
        };
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let mut results = Vec::new();
        thread::scope(|scope| {
            let count = cores.min(MOST_THREADS);
            let workers: Vec<_> = (0..count).map(|_| scope.spawn(work)).collect();
            for worker in workers {
                match worker.join() {
                    Ok(share) => results.extend(share),
                    Err(panic) => std::panic::resume_unwind(panic),
                }
            }
        });
        for (path, result) in results {
            match result {
                Ok(log) => survey.logs.push(log),
                Err(error) => survey.skipped.push(SkippedLog {
                    path: path.display().to_string(),
                    error: format!("{error:#}"),
                }),
            }
        }
        // A resumed log of Claude Code's starts at the same time as the one that it copies.
        survey.logs.sort_by(|a, b| {
            (a.started, a.modified, &a.path).cmp(&(b.started, b.modified, &b.path))
        });
        survey.skipped.sort_by(|a, b| a.path.cmp(&b.path));
    }

    fn read(&self, Assignment { path, counting }: &Assignment) -> Result<SurveyedLog> {
        let log = self.reader.read(path)?;
        let threads = log.threads.iter();
        let timelines: Vec<_> = threads
            .map(|thread| Timeline::new(thread, counting))
            .collect();
        let mut sums = Sums::total_of(&Sums::of_threads(log.agent, &timelines, self.replaying));
        for item in &mut sums.costliest_items {
            item.path = Some(path.display().to_string());
        }
        let calls = timelines.iter().flat_map(|timeline| &timeline.calls);
        Ok(SurveyedLog {
            path: path.clone(),
            agent: log.agent,
            title: title_of(&log),
            project: project_of(&log),
            skipped_lines: log.skipped,
            sums,
            started: log
                .threads
                .first()
                .map(|main| main.started)
                .unwrap_or_default(),
            modified: modified(path),
            keys: calls.filter_map(|call| call.response.key).collect(),
            subagent_files: log.subagent_files.clone(),
        })
    }
}

/// Each file once, however it was named. One that does not exist stays, to be reported.
fn distinct(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
    let mut paths: Vec<_> = paths.into_iter().map(real).collect();
    paths.sort();
    paths.dedup();
    paths
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}
