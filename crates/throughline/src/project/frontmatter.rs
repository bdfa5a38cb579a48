//! The header of a Markdown file.
//!
//! Real headers are often not valid YAML (`paths: **/*.ts`, `description: Use when: ...`). So each
//! key is parsed by itself, and one that YAML does not read as text or a list of texts is taken as
//! it was written.

use std::collections::BTreeMap;

use serde_json::Value;

const FENCE: &str = "---";
/// YAML's other way to end a document.
const END_OF_DOCUMENT: &str = "...";
const NO_BREAK_SPACE: char = '\u{a0}';

#[derive(Debug, Default)]
pub struct Document {
    pub body: String,
    /// What could not be understood.
    pub problems: Vec<String>,
    /// What follows each key's colon, by the key's [`normalised`] form.
    fields: BTreeMap<String, String>,
}

impl Document {
    pub fn parse(text: &str) -> Self {
        let text = text
            .trim_start_matches('\u{feff}')
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        let lines: Vec<&str> = text
            .lines()
            .skip_while(|line| line.trim().is_empty())
            .collect();
        let mut document = Self::default();
        let mut body = &lines[..];
        if let [first, rest @ ..] = body
            && first.trim() == FENCE
            && let Some(after_header) = document.read_header(rest)
        {
            body = after_header;
        }
        document.body = body
            .join("\n")
            .trim_start_matches('\n')
            .trim_end()
            .to_owned();
        document
    }

    /// Reads the lines after an opening fence. Returns the body, or `None` if that fence was only
    /// a horizontal rule.
    fn read_header<'a>(&mut self, lines: &'a [&'a str]) -> Option<&'a [&'a str]> {
        let first = lines.iter().find(|line| is_content(line))?;
        // A header that was pasted in may be indented as a whole.
        let margin = &first[..first.len() - first.trim_start().len()];
        let without_margin = |line: &'a str| line.strip_prefix(margin).unwrap_or(line);
        let end = lines
            .iter()
            .position(|line| [FENCE, END_OF_DOCUMENT].contains(&without_margin(line).trim_end()));
        let Some(end) = end else {
            if split_key(first.trim_start()).is_some() {
                self.problems
                    .push("its header has no closing `---`".to_owned());
            }
            return None;
        };
        let header: Vec<&str> = lines[..end]
            .iter()
            .map(|line| without_margin(line))
            .collect();
        let has_content = header.iter().any(|line| is_content(line));
        let has_a_key = header.iter().any(|line| line.contains(':'));
        if has_content && !has_a_key {
            return None;
        }
        self.read_fields(&header);
        Some(&lines[end + 1..])
    }

    fn read_fields(&mut self, header: &[&str]) {
        let mut current_key: Option<String> = None;
        for line in header {
            if line.starts_with('#') {
                continue;
            }
            if let Some((key, value)) = split_key(line) {
                let earlier = self.fields.insert(normalised(key), value.to_owned());
                if earlier.is_some() {
                    self.problems.push(format!(
                        "its header sets `{key}` twice; the last one counts"
                    ));
                }
                current_key = Some(normalised(key));
            } else if let Some(key) = &current_key
                && continues_a_value(line)
            {
                let value = self.fields.entry(key.clone()).or_default();
                value.push('\n');
                value.push_str(line);
            } else if is_content(line) {
                self.problems.push(format!(
                    "the header line `{line}` is not `key: value`, so it is ignored"
                ));
            }
        }
    }

    pub fn has(&self, key: &str) -> bool {
        self.fields.contains_key(&normalised(key))
    }

    /// A value with lists and maps in it, which has to be valid YAML. It is null if the key is
    /// missing, and the text as written if that is not valid, for the reader to refuse.
    pub fn structure(&self, key: &str) -> Value {
        let Some(written) = self.fields.get(&normalised(key)) else {
            return Value::Null;
        };
        match serde_saphyr::from_str::<Value>(&format!("value: {written}\n")) {
            Ok(mut document) => document
                .get_mut("value")
                .map(Value::take)
                .unwrap_or_default(),
            Err(_) => Value::String(written.clone()),
        }
    }

    /// `None` if the key is missing or blank.
    pub fn text(&self, key: &str) -> Option<String> {
        let written = self.fields.get(&normalised(key))?;
        let text = match as_yaml(written) {
            Some(Value::String(text)) => text,
            _ => {
                let lines: Vec<&str> = written.lines().map(without_comment).collect();
                lines.join(" ")
            }
        };
        match unquoted(&text) {
            "" | "~" | "null" => None,
            text => Some(text.to_owned()),
        }
    }

    /// A YAML list or a text, split at the commas that are outside any brackets.
    pub fn list(&self, key: &str) -> Vec<String> {
        let Some(written) = self.fields.get(&normalised(key)) else {
            return Vec::new();
        };
        let lines = match as_yaml(written).map(serde_json::from_value) {
            Some(Ok(OneOrMany::Many(items))) => items.join("\n"),
            // A list whose dashes are not followed by a plain space is one long text to YAML.
            Some(Ok(OneOrMany::One(text))) if !text.starts_with(['-', NO_BREAK_SPACE]) => text,
            _ => list_as_written(written),
        };
        let mut items = Vec::new();
        for line in lines.split('\n') {
            for item in split_outside_brackets(line) {
                let item = unquoted(item);
                if !item.is_empty() {
                    items.push(item.to_owned());
                }
            }
        }
        items
    }

    /// A yes or no, or why the value is neither.
    pub fn flag(&self, key: &str) -> Result<Option<bool>, String> {
        let Some(text) = self.text(key) else {
            return Ok(None);
        };
        match super::yes_or_no(&text) {
            Some(flag) => Ok(Some(flag)),
            None => Err(format!("`{key}: {text}` is not true or false")),
        }
    }
}

#[derive(serde::Deserialize)]
#[serde(untagged)]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

/// The value as YAML reads it, or `None` if it is to be taken as written.
fn as_yaml(written: &str) -> Option<Value> {
    // To YAML, the `!` that negates a glob starts a tag, and the glob would be lost.
    let has_tag = written
        .lines()
        .any(|line| line.trim_start_matches([' ', '-', '[']).starts_with('!'));
    // Most values are a line of plain words, and starting a parser for each would slow the start.
    let is_plain = written
        .trim_start_matches(' ')
        .starts_with(char::is_alphanumeric)
        && !written.contains('\n');
    if has_tag || is_plain {
        return None;
    }
    let mut document: Value = serde_saphyr::from_str(&format!("value: {written}\n")).ok()?;
    document.get_mut("value").map(Value::take)
}

/// The lines of a list that YAML could not read, without its dashes, comments and outer brackets.
fn list_as_written(written: &str) -> String {
    let mut lines = Vec::new();
    for line in written.lines() {
        let item = without_comment(line).trim_start_matches('-').trim();
        let is_yaml_syntax = matches!(item, "~" | "null" | "|" | ">");
        if !is_yaml_syntax {
            lines.push(item);
        }
    }
    let text = lines.join("\n");
    let bracketed = text
        .trim()
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'));
    bracketed.unwrap_or(&text).to_owned()
}

/// Splits `line` at its commas, but not at those in `*.{c,h}` or `Bash(echo a, b)`.
fn split_outside_brackets(line: &str) -> Vec<&str> {
    let mut items = Vec::new();
    let mut start = 0;
    let mut depth = 0_u32;
    for (position, character) in line.char_indices() {
        match character {
            '{' | '[' | '(' => depth += 1,
            '}' | ']' | ')' => depth = depth.saturating_sub(1),
            ',' if depth == 0 => {
                items.push(&line[start..position]);
                start = position + 1;
            }
            _ => {}
        }
    }
    items.push(&line[start..]);
    items
}

/// Whether the line is neither blank nor a comment.
fn is_content(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

fn continues_a_value(line: &str) -> bool {
    line.is_empty() || line.starts_with(|c: char| c.is_whitespace() || c == '-' || c == ']')
}

/// The key and the value of a `key: value` line.
fn split_key(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(':')?;
    let key = key.trim_end().trim_matches(['"', '\'']);
    let is_key = key.starts_with(char::is_alphabetic)
        && key
            .chars()
            .all(|c| c.is_alphanumeric() || c == '-' || c == '_');
    is_key.then_some((key, value))
}

/// `allowed-tools`, `allowed_tools` and `allowedTools` are one key.
fn normalised(key: &str) -> String {
    key.replace(['-', '_'], "").to_lowercase()
}

fn without_comment(line: &str) -> &str {
    line.split(" #").next().unwrap_or_default().trim()
}

fn unquoted(text: &str) -> &str {
    let text = text.trim();
    for (open, close) in [('"', '"'), ('\'', '\''), ('“', '”')] {
        if let Some(rest) = text.strip_prefix(open)
            && let Some(inside) = rest.strip_suffix(close)
            && !inside.contains(close)
        {
            return inside;
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn glob() -> impl Strategy<Value = String> {
        let part = r"(\*\*|\*|[a-zé文]{1,4}|\{[a-z]{1,3},[a-z]{1,3}\}|\[[a-z]{2}\]x|\([a-z]{2}\)|[0-9]{1,2})";
        (
            any::<bool>(),
            prop::collection::vec(part, 1..4),
            r"(\.ts|\.\{c,h\}|/\*\*)",
        )
            .prop_map(|(negated, parts, end)| {
                format!("{}{}{end}", if negated { "!" } else { "" }, parts.join("/"))
            })
    }

    /// The ways in which people write a list after a key's colon.
    fn spellings(items: &[String]) -> Vec<String> {
        let each = |before: &str, after: &str| {
            items
                .iter()
                .map(|i| format!("{before}{i}{after}"))
                .collect::<Vec<_>>()
        };
        vec![
            each("\n  - ", "").concat(),
            each("\n- \"", "\"").concat(),
            each("\n  -", "").concat(),
            each("\n\u{a0}\u{a0}-\u{a0}", "").concat(),
            format!(" |{}", each("\n  - ", "").concat()),
            each("\n\t- '", "' # why").concat(),
            each("\n\n  # why\n  - ", "").concat(),
            format!(" {}", items.join(", ")),
            format!(" {} # why", items.join(",")),
            format!(" \"{}\"", items.join(", ")),
            format!(" {}", each("\"", "\"").join(", ")),
            format!(" [{}]", each("\"", "\"").join(", ")),
            format!(" [{}]", items.join(", ")),
            format!(" [{}\n]", each("\n  \"", "\",").concat()),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_list_reads_the_same_however_it_is_written_and_saved(
            globs in prop::collection::vec(glob(), 1..4),
            key in "(paths|Paths|PATHS|\"paths\"|paths )",
            start in "\u{feff}?\n{0,2}",
            fence in "--- ?",
            ending in "(\n|\r\n|\r)",
        ) {
            for list in spellings(&globs) {
                let text = format!("{start}{fence}\ndescription: Use when: a [b\n{key}:{list}\nx: 1\n{fence}\nBody\n");
                let document = Document::parse(&text.replace('\n', &ending));
                prop_assert_eq!(&document.list("paths"), &globs, "{}", text);
                prop_assert_eq!(document.text("description").unwrap(), "Use when: a [b");
                prop_assert_eq!((document.body.as_str(), document.problems.len()), ("Body", 0));
            }
        }

        #[test]
        fn no_header_disturbs_the_body(header in r#"(([ab]:|- | |\n|\t|[\[\]{}"'&*!|>#,:%?]|é|\PC){0,40})"#) {
            prop_assume!(!header.contains("..."));
            let document = Document::parse(&format!("---\nkey: 1\n{header}\n---\nBody"));
            prop_assert_eq!(&document.body, "Body");
            for key in ["key", "a", "b"] {
                prop_assert!(document.list(key).iter().chain(&document.text(key)).all(|text| !text.is_empty()));
            }
        }
    }

    #[test]
    fn texts_are_yaml_where_they_can_be() {
        let header = "a: >\n  one\n  two\n# note\nb: \"x: \\\"y\\\"\"\nc: [file] [n]\nd: [file]\ne: 1.10\nf:\ng: No";
        let document = Document::parse(&format!("---\n{header}\n---"));
        let texts =
            ["a", "b", "c", "d", "e", "f"].map(|key| document.text(key).unwrap_or_default());
        assert_eq!(
            texts,
            ["one two", "x: \"y\"", "[file] [n]", "[file]", "1.10", ""]
        );
        assert_eq!(
            (document.flag("g"), document.flag("f")),
            (Ok(Some(false)), Ok(None))
        );
        assert!(document.flag("a").is_err());
    }

    #[test]
    fn text_between_two_rules_is_not_a_header() {
        let text = "---\nSome words.\n---\nMore.";
        assert_eq!(Document::parse(text).body, text);
    }

    #[test]
    fn a_broken_header_is_reported() {
        for text in [
            "---\npaths: a\nBody",
            "---\npaths: a\npaths: b\n---",
            "---\na: 1\npaths = b\n---",
        ] {
            assert_eq!(Document::parse(text).problems.len(), 1, "{text}");
        }
    }
}
