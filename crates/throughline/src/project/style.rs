//! Output styles.

use super::loader::Loader;

const BUILT_IN: [(&str, &str); 2] = [
    (
        "explanatory",
        include_str!("../prompts/styles/explanatory.md"),
    ),
    ("learning", include_str!("../prompts/styles/learning.md")),
];

pub struct OutputStyle {
    pub text: String,
    /// Whether the built-in guidance on coding stays in the system prompt.
    pub keeps_coding_guidance: bool,
}

/// The style that settings choose, or `None` for the default.
pub fn chosen(loader: &Loader) -> Option<OutputStyle> {
    let name = loader.config.output_style.as_ref()?;
    let is_named = |other: &str| other.to_lowercase() == name.trim().to_lowercase();
    for place in loader.places_with_the_user_last() {
        for path in loader.markdown_files(&place, "output-styles") {
            let Some(file) = loader.read(&path, &place) else {
                continue;
            };
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            if !is_named(&stem) && !file.text("name").is_some_and(|name| is_named(&name)) {
                continue;
            }
            if file.body.is_empty() {
                loader.warn_skipped(&path, "it is empty");
                return None;
            }
            let keeps_coding = loader.flag(&path, &file, "keep-coding-instructions");
            return Some(OutputStyle {
                text: file.body,
                keeps_coding_guidance: keeps_coding.unwrap_or(false),
            });
        }
    }
    for (known, text) in BUILT_IN {
        if is_named(known) {
            return Some(OutputStyle {
                text: text.to_owned(),
                keeps_coding_guidance: true,
            });
        }
    }
    if !is_named("default") && !is_named("") {
        loader.warn(
            &loader.dirs.cwd.join(".claude/output-styles"),
            format_args!(
                "there is no style named {name} here or in your own, so the default is used"
            ),
        );
    }
    None
}
