//! The header of a Markdown file.
//!
//! Real headers are often not valid YAML (`paths: **/*.ts`, `description: Use when: ...`), so each key is parsed by
//! itself, and one that YAML does not read as text or a list of texts is taken as it was written.

use std::collections::BTreeMap;

use serde_json::Value;

#[derive(Debug, Default)]
pub struct Document {
    pub body: String,
    /// What could not be understood.
    pub problems: Vec<String>,
    /// What follows each key's colon, by the key's [`plain`] form.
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
        let body = match &lines[..] {
            [fence, rest @ ..] if fence.trim() == "---" => {
                document.read_header(rest).unwrap_or(&lines)
            }
            all => all,
        };
        document.body = body
            .join("\n")
            .trim_start_matches('\n')
            .trim_end()
            .to_owned();
        document
    }

    /// Reads the lines after an opening fence. Returns the body, or `None` if that fence opened no header.
    fn read_header<'a>(&mut self, lines: &'a [&'a str]) -> Option<&'a [&'a str]> {
        let is_content =
            |line: &str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
        let first = lines.iter().find(|line| is_content(line))?;
        let margin = &first[..first.len() - first.trim_start().len()];
        let closes = |line: &&str| {
            ["---", "..."].contains(&line.strip_prefix(margin).unwrap_or(line).trim_end())
        };
        let Some(end) = lines.iter().position(closes) else {
            self.problems.extend(
                key_of(first.trim_start()).map(|_| "its header has no closing `---`".to_owned()),
            );
            return None;
        };
        let header = lines[..end]
            .iter()
            .map(|line| line.strip_prefix(margin).unwrap_or(line));
        if header.clone().any(is_content) && !header.clone().any(|line| line.contains(':')) {
            return None;
        }
        let mut current = None;
        for line in header.filter(|line| !line.starts_with('#')) {
            let continues = line.is_empty()
                || line.starts_with(|c: char| c.is_whitespace() || "-]".contains(c));
            if let Some((key, value)) = key_of(line) {
                if self.fields.insert(plain(key), value.to_owned()).is_some() {
                    self.problems.push(format!(
                        "its header sets `{key}` twice; the last one counts"
                    ));
                }
                current = Some(plain(key));
            } else if let Some(value) = current
                .as_ref()
                .filter(|_| continues)
                .and_then(|key| self.fields.get_mut(key))
            {
                *value += &format!("\n{line}");
            } else if is_content(line) {
                self.problems.push(format!(
                    "the header line `{line}` is not `key: value`, so it is ignored"
                ));
            }
        }
        Some(&lines[end + 1..])
    }

    pub fn has(&self, key: &str) -> bool {
        self.fields.contains_key(&plain(key))
    }

    /// `None` if the key is missing or blank.
    pub fn text(&self, key: &str) -> Option<String> {
        let written = self.fields.get(&plain(key))?;
        let text = match yaml(written) {
            Some(Value::String(text)) => text,
            _ => written
                .lines()
                .map(without_comment)
                .collect::<Vec<_>>()
                .join(" "),
        };
        Some(unquoted(&text).to_owned()).filter(|text| !["", "~", "null"].contains(&text.as_str()))
    }

    /// A YAML list or a text, split at the commas that are outside any brackets.
    pub fn list(&self, key: &str) -> Vec<String> {
        let Some(written) = self.fields.get(&plain(key)) else {
            return Vec::new();
        };
        let text = match yaml(written).map(serde_json::from_value) {
            Some(Ok(Texts::One(text))) if !text.starts_with(['-', '\u{a0}']) => text,
            Some(Ok(Texts::Many(items))) => items.join("\n"),
            _ => {
                let items = written
                    .lines()
                    .map(|line| without_comment(line).trim_start_matches('-').trim());
                let text = items
                    .filter(|item| !["~", "null", "|", ">"].contains(item))
                    .collect::<Vec<_>>()
                    .join("\n");
                text.trim()
                    .strip_prefix('[')
                    .and_then(|rest| rest.strip_suffix(']'))
                    .unwrap_or(&text)
                    .to_owned()
            }
        };
        let mut depth = 0_u32;
        let separates = |c: char| {
            depth = if "{[(".contains(c) {
                depth + 1
            } else {
                depth.saturating_sub(u32::from("}])".contains(c)))
            };
            depth *= u32::from(c != '\n');
            depth == 0 && (c == ',' || c == '\n')
        };
        text.split(separates)
            .map(unquoted)
            .filter(|item| !item.is_empty())
            .map(str::to_owned)
            .collect()
    }

    /// A yes or no, or why the value is neither.
    pub fn flag(&self, key: &str) -> Result<Option<bool>, String> {
        self.text(key)
            .map(|text| {
                super::yes_or_no(&text).ok_or(format!("`{key}: {text}` is not true or false"))
            })
            .transpose()
    }
}

#[derive(serde::Deserialize)]
#[serde(untagged)]
enum Texts {
    One(String),
    Many(Vec<String>),
}

/// `None` if it is to be taken as written.
fn yaml(written: &str) -> Option<Value> {
    // To YAML, the `!` that negates a glob starts a tag, and the glob would be lost.
    let tagged = written
        .lines()
        .any(|line| line.trim_start_matches([' ', '-', '[']).starts_with('!'));
    // Most values are a line of plain words, and starting a parser for each would slow the start.
    let is_plain = written
        .trim_start_matches(' ')
        .starts_with(char::is_alphanumeric)
        && !written.contains('\n');
    if tagged || is_plain {
        return None;
    }
    let mut document: Value = serde_saphyr::from_str(&format!("value: {written}\n")).ok()?;
    document.get_mut("value").map(Value::take)
}

fn key_of(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(':')?;
    let key = key.trim_end().trim_matches(['"', '\'']);
    let is_key = key.starts_with(char::is_alphabetic)
        && key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    is_key.then_some((key, value))
}

/// `allowed-tools`, `allowed_tools` and `allowedTools` are one key.
fn plain(key: &str) -> String {
    key.replace(['-', '_'], "").to_lowercase()
}

fn without_comment(line: &str) -> &str {
    line.split(" #").next().unwrap_or_default().trim()
}

fn unquoted(text: &str) -> &str {
    let text = text.trim();
    let inside = |(open, close)| {
        text.strip_prefix(open)?
            .strip_suffix(close)
            .filter(|inner| !inner.contains(close))
    };
    [('"', '"'), ('\'', '\''), ('“', '”')]
        .into_iter()
        .find_map(inside)
        .unwrap_or(text)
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
