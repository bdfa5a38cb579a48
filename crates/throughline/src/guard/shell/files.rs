//! Which files a program's arguments make it read and write.

use std::path::Path;

use super::programs::{INERT, LISTERS, READERS};
use super::syntax::Walk;
use super::words::{Word, has_flag, operands};
use super::{Touch, git, is_among};
use crate::guard::rulebook::FileUse;

/// They open the files that they are given, though not all their uses are harmless.
const OTHER_READERS: &str = ". awk base64 dd less more sed sort source uniq wc xxd";
const COPIERS: &str = "cp diff mv rsync scp tar zip";
/// Their arguments may be programs, with the names of files inside.
const INTERPRETERS: [&str; 8] = [
    "awk", "gawk", "node", "perl", "php", "python", "ruby", "sed",
];

impl Walk {
    pub fn files(&mut self, name: &str, arguments: &[Word]) -> Vec<Touch> {
        if is_among(INERT, name) || is_among("[ command printf test", name) {
            return Vec::new();
        }
        let mut touches = Vec::new();
        self.apart(|walk| {
            if let Some(dir) = git::directory(arguments).filter(|_| name == "git") {
                walk.may_also_be_in(walk.places(dir));
            }
            touches = walk.read(name, arguments);
            for word in walk.written(name, arguments) {
                touches.extend(walk.touches(
                    &word,
                    FileUse::Write,
                    is_among("chmod chown cp mv rm", name),
                ));
            }
        });
        touches
    }

    fn read(&self, name: &str, arguments: &[Word]) -> Vec<Touch> {
        let has = |short, long| has_flag(arguments, short, long);
        let (searches, follows_links) = match name {
            "grep" | "egrep" | "fgrep" => (
                has("rRd", "dereference-recursive directories recursive"),
                has("R", "dereference-recursive"),
            ),
            "ack" | "ag" | "rg" => (true, has("L", "follow")),
            "git" => (
                git::split(arguments)
                    .1
                    .first()
                    .is_some_and(|verb| verb.text() == "grep"),
                false,
            ),
            _ => (false, name == "diff"),
        };
        let recursive =
            searches || is_among(COPIERS, name) || (name == "git" && has("", "no-index"));
        let mut touches: Vec<_> = arguments
            .iter()
            .flat_map(|word| self.named(name, word, recursive))
            .collect();
        if searches && (name == "git" || !names_where_to_search(arguments)) {
            touches.extend(self.touches(&Word::literal("."), FileUse::Read, true));
        }
        if name == "cd" && operands(arguments).is_empty() {
            touches.extend(self.touches(
                &Word::literal(&self.home.to_string_lossy()),
                FileUse::Read,
                false,
            ));
        }
        let trees = touches
            .iter()
            .filter(|touch| follows_links && touch.recursive)
            .filter_map(|t| t.path.as_deref());
        let links: Vec<_> = trees.flat_map(links_below).collect();
        touches.into_iter().chain(links).collect()
    }

    /// The existing files that one argument names. Any program may read those.
    fn named(&self, program: &str, word: &Word, recursive: bool) -> Vec<Touch> {
        let shows_files = is_among(READERS, program) || is_among(OTHER_READERS, program);
        let surely_opens =
            shows_files || recursive || is_among(LISTERS, program) || program == "du";
        let exists = |touch: &Touch, may_be_dir: bool| match &touch.path {
            Some(path) => path
                .metadata()
                .is_ok_and(|found| may_be_dir || !found.is_dir()),
            None => surely_opens,
        };
        let mut touches = self.touches(word, FileUse::Read, recursive);
        touches.retain(|touch| exists(touch, recursive || !shows_files));

        // As in `--file=x`, `@x`, `HEAD:x`, `-fx` and `open('x')`.
        let text = word.value.as_deref().unwrap_or_default();
        let is_interpreter = INTERPRETERS.iter().any(|name| program.starts_with(name));
        let separates = |c: char| {
            "=@:".contains(c) || (is_interpreter && !c.is_alphanumeric() && !"._-/~".contains(c))
        };
        let letters = text.strip_prefix('-').map_or(0, |rest| {
            rest.bytes().take_while(u8::is_ascii_alphanumeric).count()
        });
        let attached = (2..letters + 2).map(|at| &text[at..]);
        for part in text
            .split(separates)
            .chain(attached)
            .filter(|part| !part.is_empty() && *part != text)
        {
            let part = part
                .strip_prefix("~/")
                .map_or(part.into(), |rest| self.home.join(rest));
            let inner = self.touches(
                &Word::literal(&part.to_string_lossy()),
                FileUse::Read,
                false,
            );
            touches.extend(inner.into_iter().filter(|touch| exists(touch, false)));
        }
        touches
    }

    /// The files that the program is known to write.
    fn written(&self, name: &str, arguments: &[Word]) -> Vec<Word> {
        let operands = || operands(arguments).into_iter().cloned();
        match name {
            _ if is_among(
                "chmod chown mkdir rm rmdir shred tee touch truncate unlink",
                name,
            ) =>
            {
                operands().collect()
            }
            "perl" | "sed" if has_flag(arguments, "i", "in-place") => operands().collect(),
            "curl" | "sort" => values(arguments, &["-o", "--output"], "--output="),
            "dd" => values(arguments, &[], "of="),
            "uniq" => operands().skip(1).collect(),
            "cp" | "install" | "ln" | "mv" | "rsync" => self.copied(arguments, name == "mv"),
            _ => Vec::new(),
        }
    }

    fn copied(&self, arguments: &[Word], removes_sources: bool) -> Vec<Word> {
        let mut sources: Vec<Word> = operands(arguments).into_iter().cloned().collect();
        let named = values(arguments, &["-t"], "--target-directory=").pop();
        let Some(target) = named.or_else(|| sources.pop()) else {
            return Vec::new();
        };
        sources.retain(|source| source.text() != target.text());
        let is_dir = self
            .places(&target)
            .iter()
            .all(|path| path.as_deref().is_some_and(Path::is_dir));
        let inside = |source: &Word| {
            let leaf = source
                .value
                .as_ref()
                .and_then(|path| path.trim_end_matches('/').rsplit('/').next());
            Word {
                value: leaf.map(|leaf| format!("{}/{leaf}", target.text())),
                ..target.clone()
            }
        };
        let mut made = match is_dir && !has_flag(arguments, "T", "no-target-directory") {
            true => sources.iter().map(inside).collect(),
            false => vec![target.clone()],
        };
        made.extend(sources.into_iter().filter(|_| removes_sources));
        made
    }
}

/// The words that follow one of `flags`, and the rest of those that start with `prefix`.
fn values(arguments: &[Word], flags: &[&str], prefix: &str) -> Vec<Word> {
    let following = arguments
        .windows(2)
        .filter(|pair| flags.contains(&pair[0].text()))
        .map(|pair| pair[1].clone());
    let joined = arguments
        .iter()
        .filter(|word| word.text().starts_with(prefix));
    let rest = |word: &Word| Word {
        value: word
            .value
            .as_ref()
            .map(|text| text[prefix.len()..].to_owned()),
        ..word.clone()
    };
    following.chain(joined.map(rest)).collect()
}

fn links_below(dir: &Path) -> Vec<Touch> {
    let entries = ignore::WalkBuilder::new(dir)
        .standard_filters(false)
        .follow_links(true)
        .build()
        .flatten();
    let links = entries
        .filter(|entry| entry.path_is_symlink())
        .map(ignore::DirEntry::into_path);
    links
        .map(|path| Touch {
            written: path.display().to_string(),
            path: Some(path),
            usage: FileUse::Read,
            recursive: true,
        })
        .collect()
}

/// Whether a search is sure to have both a pattern and a path, and so does not fall back on the current directory.
fn names_where_to_search(arguments: &[Word]) -> bool {
    let may_take_value = |word: &Word| match word.text().strip_prefix("--") {
        Some(long) => !long.contains('='),
        None => word.is_option() && word.text().ends_with(|c| "ABCDEMTdfgjmt".contains(c)),
    };
    let is_operand = |at: &usize| {
        !arguments[*at].is_option() && (*at == 0 || !may_take_value(&arguments[at - 1]))
    };
    let patterns = arguments
        .iter()
        .filter(|word| word.is_flag("e", ""))
        .count()
        .max(1);
    (0..arguments.len()).filter(is_operand).count() > patterns
}
