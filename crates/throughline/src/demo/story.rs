//! The demo's project, and the lines of its scripted model.
//!
//! The model is wasteful on purpose. Each act is one kind of waste, kept up until the engine has
//! had to deal with it. Which layer does so, and when, is the planner's own choice.

use std::path::Path;
use std::{fs, io};

use serde_json::{Value, json};

pub const TASK: &str = "Make `bash test.sh` pass. Do not change the tests.";
pub const MEMO: &str = include_str!("memo.md");
pub const TESTS: &str = include_str!("project/test.sh");
pub const LAST_WORDS: &str = "Fixed: the shell read the 09 of 4.09 as octal. The tests pass.";
/// Enough that the story does not run out of files to read.
const ORDER_FILES: usize = 60;
/// A file of this many orders is about a tenth of the window.
const ORDERS_PER_FILE: usize = 170;

pub struct ScriptedCall {
    pub tool: &'static str,
    pub input: Value,
}

pub struct Act {
    /// What the model says as it begins.
    pub words: &'static str,
    pub length: ActLength,
    /// The calls of a step, given its number within the act.
    pub calls: fn(usize) -> Vec<ScriptedCall>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ActLength {
    Steps(usize),
    UntilCut,
    /// The provider takes less than it did, and the act lasts until the cut that follows its
    /// refusal.
    UntilRefused,
}

pub const ACTS: [Act; 7] = [
    Act {
        words: "I'll run the tests first.",
        length: ActLength::Steps(1),
        calls: |_| vec![bash("bash test.sh")],
    },
    Act {
        words: "One case in 400 fails. I'll write out probe orders to narrow it down.",
        length: ActLength::UntilCut,
        calls: |step| vec![write_probe(step, 400)],
    },
    Act {
        words: "Real orders may show a pattern.",
        length: ActLength::UntilCut,
        calls: |step| read_orders(step * 2, 2),
    },
    Act {
        words: "I'll try prices one by one.",
        length: ActLength::UntilCut,
        calls: |step| (step * 20..(step + 1) * 20).map(try_prices).collect(),
    },
    Act {
        words: "Now the other orders, a week at a time, with a probe for each.",
        length: ActLength::UntilCut,
        calls: |step| {
            let mut calls = read_orders(16 + step * 5, 5);
            calls.push(write_probe(20 + step, 220));
            calls
        },
    },
    Act {
        words: "A few more, to be sure.",
        length: ActLength::UntilRefused,
        calls: |step| read_orders(40 + step * 2, 2),
    },
    Act {
        words: "Only 4.09 fails, so I'll look at its error.",
        length: ActLength::Steps(4),
        calls: |step| vec![fix_the_bug(step)],
    },
];

pub fn create_project(dir: &Path) -> io::Result<()> {
    fs::create_dir_all(dir.join("orders"))?;
    fs::write(dir.join("total.sh"), include_str!("project/total.sh"))?;
    fs::write(dir.join("test.sh"), TESTS)?;
    for day in 0..ORDER_FILES {
        fs::write(dir.join(orders_path(day)), orders(day, ORDERS_PER_FILE))?;
    }
    Ok(())
}

fn fix_the_bug(step: usize) -> ScriptedCall {
    match step {
        0 => bash(". ./total.sh; total 4.09 3"),
        1 => read("total.sh"),
        2 => ScriptedCall {
            tool: "Edit",
            input: json!({
                "file_path": "total.sh",
                "old_string": "100 + cents",
                "new_string": "100 + 10#$cents",
            }),
        },
        _ => bash("set -o pipefail; bash test.sh | tail -n 1"),
    }
}

fn bash(command: &str) -> ScriptedCall {
    ScriptedCall {
        tool: "Bash",
        input: json!({"command": command}),
    }
}

fn read(path: &str) -> ScriptedCall {
    ScriptedCall {
        tool: "Read",
        input: json!({"file_path": path}),
    }
}

fn write_probe(index: usize, lines: usize) -> ScriptedCall {
    let path = format!("probes/{}.csv", index + 1);
    ScriptedCall {
        tool: "Write",
        input: json!({"file_path": path, "content": orders(index, lines)}),
    }
}

fn try_prices(dollars: usize) -> ScriptedCall {
    bash(&format!(
        "for p in {dollars}.{{10..15}}; do \
         . ./total.sh; echo \"$p comes to $(total $p 1) cents\"; done"
    ))
}

fn read_orders(first_day: usize, days: usize) -> Vec<ScriptedCall> {
    (first_day..first_day + days)
        .map(|day| read(&orders_path(day)))
        .collect()
}

fn orders_path(day: usize) -> String {
    format!("orders/day-{:02}.csv", day % ORDER_FILES + 1)
}

/// Made-up orders as CSV. The remainders only serve to make the lines differ.
fn orders(day: usize, lines: usize) -> String {
    const GOODS: [&str; 5] = [
        "green tea",
        "oat biscuits",
        "marmalade",
        "rye bread",
        "blue cheese",
    ];
    let mut csv = String::new();
    for number in day * lines..(day + 1) * lines {
        let item = GOODS[number % GOODS.len()];
        let dollars = number % 23;
        let cents = 10 + number % 89;
        let quantity = 1 + number % 7;
        csv += &format!("{number},{item},{dollars}.{cents},{quantity}\n");
    }
    csv
}
