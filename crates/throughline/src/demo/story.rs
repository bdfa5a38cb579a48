//! The demo's project, and the lines of its scripted model.
//!
//! The model is wasteful on purpose. Each act is one kind of waste, kept up until the engine has had to deal with it.
//! Which layer does so, and when, is the planner's own choice.

use std::path::Path;
use std::{fs, io};

use serde_json::{Value, json};

pub const TASK: &str = "Make `bash test.sh` pass. Do not change the tests.";
pub const MEMO: &str = include_str!("memo.md");
pub const TESTS: &str = include_str!("project/test.sh");
pub const LAST_WORDS: &str = "Fixed: the shell read the 09 of 4.09 as octal. The tests pass.";
const ORDER_FILES: usize = 60;

pub type Calls = Vec<(&'static str, Value)>;

pub struct Act {
    /// What the model says as it begins.
    pub words: &'static str,
    pub length: Length,
    /// The calls of its nth step.
    pub step: fn(usize) -> Calls,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    Steps(usize),
    UntilCut,
    /// The provider now takes less than it did, and the act lasts until the cut that follows its refusal.
    UntilRefused,
}

pub const ACTS: [Act; 7] = [
    Act {
        words: "I'll run the tests first.",
        length: Length::Steps(1),
        step: |_| vec![bash("bash test.sh")],
    },
    Act {
        words: "One case in 400 fails. I'll write out probe orders to narrow it down.",
        length: Length::UntilCut,
        step: |n| vec![write_probe(n, 400)],
    },
    Act {
        words: "Real orders may show a pattern.",
        length: Length::UntilCut,
        step: |n| read_orders(n * 2, 2),
    },
    Act {
        words: "I'll try prices one by one.",
        length: Length::UntilCut,
        step: |n| (0..20).map(|cents| try_prices(n * 20 + cents)).collect(),
    },
    Act {
        words: "Now the other orders, a week at a time, with a probe for each.",
        length: Length::UntilCut,
        step: |n| [read_orders(16 + n * 5, 5), vec![write_probe(20 + n, 220)]].concat(),
    },
    Act {
        words: "A few more, to be sure.",
        length: Length::UntilRefused,
        step: |n| read_orders(40 + n * 2, 2),
    },
    Act {
        words: "Only 4.09 fails, so I'll look at its error.",
        length: Length::Steps(4),
        step: |n| {
            let (old, new) = ("100 + cents", "100 + 10#$cents");
            vec![match n {
                0 => bash(". ./total.sh; total 4.09 3"),
                1 => ("Read", json!({"file_path": "total.sh"})),
                2 => (
                    "Edit",
                    json!({"file_path": "total.sh", "old_string": old, "new_string": new}),
                ),
                _ => bash("set -o pipefail; bash test.sh | tail -n 1"),
            }]
        },
    },
];

pub fn create_project(dir: &Path) -> io::Result<()> {
    fs::create_dir_all(dir.join("orders"))?;
    fs::write(dir.join("total.sh"), include_str!("project/total.sh"))?;
    fs::write(dir.join("test.sh"), TESTS)?;
    (0..ORDER_FILES).try_for_each(|day| fs::write(dir.join(orders_path(day)), orders(day, 170)))
}

fn bash(command: &str) -> (&'static str, Value) {
    ("Bash", json!({"command": command}))
}

fn write_probe(n: usize, lines: usize) -> (&'static str, Value) {
    (
        "Write",
        json!({"file_path": format!("probes/{}.csv", n + 1), "content": orders(n, lines)}),
    )
}

fn try_prices(dollars: usize) -> (&'static str, Value) {
    bash(&format!(
        "for p in {dollars}.{{10..15}}; do . ./total.sh; echo \"$p comes to $(total $p 1) cents\"; done"
    ))
}

fn read_orders(first_day: usize, days: usize) -> Calls {
    (first_day..first_day + days)
        .map(|day| ("Read", json!({"file_path": orders_path(day)})))
        .collect()
}

fn orders_path(day: usize) -> String {
    format!("orders/day-{:02}.csv", day % ORDER_FILES + 1)
}

fn orders(day: usize, lines: usize) -> String {
    const GOODS: [&str; 5] = [
        "green tea",
        "oat biscuits",
        "marmalade",
        "rye bread",
        "blue cheese",
    ];
    let line = |n: usize| {
        format!(
            "{n},{},{}.{},{}\n",
            GOODS[n % 5],
            n % 23,
            10 + n % 89,
            1 + n % 7
        )
    };
    (day * lines..(day + 1) * lines).map(line).collect()
}
