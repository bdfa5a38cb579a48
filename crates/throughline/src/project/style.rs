//! Output styles.

use anyhow::Result;

use super::loader::Loader;

const BUILT_IN: [(&str, &str); 2] = [
    (
        "explanatory",
        include_str!("../prompts/styles/explanatory.md"),
    ),
    ("learning", include_str!("../prompts/styles/learning.md")),
];

/// The text of the style that settings choose, and whether the built-in coding guidance stays.
pub fn chosen(loader: &Loader) -> Result<Option<(String, bool)>> {
    let Some(name) = loader.settings.get::<String>("outputStyle")? else {
        return Ok(None);
    };
    let is_named = |other: &str| other.to_lowercase() == name.trim().to_lowercase();
    for place in [loader.managed()]
        .into_iter()
        .chain(loader.projects())
        .chain([loader.user()])
    {
        for path in loader.files(&place, "output-styles") {
            let Some(file) = loader.read(&path, &place) else {
                continue;
            };
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            if is_named(&stem) || file.text("name").is_some_and(|name| is_named(&name)) {
                let keeps_coding = loader
                    .flag(&path, &file, "keep-coding-instructions")
                    .unwrap_or(false);
                return Ok(if file.body.is_empty() {
                    loader.skip(&path, "it is empty")
                } else {
                    Some((file.body, keeps_coding))
                });
            }
        }
    }
    let built_in = BUILT_IN.into_iter().find(|(known, _)| is_named(known));
    if built_in.is_none() && !is_named("default") && !is_named("") {
        let dir = loader.dirs.cwd.join(".claude/output-styles");
        loader.warn(
            &dir,
            format_args!(
                "there is no style named {name} here or in your own, so the default is used"
            ),
        );
    }
    Ok(built_in.map(|(_, text)| (text.to_owned(), true)))
}
