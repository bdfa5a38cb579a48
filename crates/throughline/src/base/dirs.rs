//! Where files live.

use std::env;
use std::fs::Metadata;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};

#[derive(Clone, Debug)]
pub struct Dirs {
    /// The directory that the agent was started in, with symlinks resolved.
    pub cwd: PathBuf,
    /// The root of the git repository around `cwd`, or `cwd`.
    pub root: PathBuf,
    /// `root`, unless that holds the home directory: a home under git is not thereby a project. Then `cwd`.
    pub project: PathBuf,
    pub home: PathBuf,
    /// Our transcripts, memory and trust decisions.
    pub data: PathBuf,
    /// Our user settings.
    pub config: PathBuf,
    /// Claude Code's user files. Never written.
    pub claude: PathBuf,
    /// Files that an administrator manages.
    pub managed: PathBuf,
}

impl Dirs {
    pub fn from_env() -> Result<Self> {
        let var = |name| {
            env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let cwd = env::current_dir()
            .and_then(|cwd| cwd.canonicalize())
            .context("cannot read the current directory")?;
        let home = dirs::home_dir().context("cannot find the home directory: set HOME")?;
        let own = var("THROUGHLINE_HOME").map(|dir| cwd.join(dir));
        let ours = |platform: Option<PathBuf>| {
            own.clone()
                .unwrap_or_else(|| platform.unwrap_or(home.clone()).join("throughline"))
        };
        let managed = if cfg!(target_os = "macos") {
            "/Library/Application Support/ClaudeCode"
        } else {
            "/etc/claude-code"
        };
        let root = cwd
            .ancestors()
            .find(|dir| dir.join(".git").exists())
            .unwrap_or(&cwd);
        Ok(Self {
            project: if resolve(&home).starts_with(root) {
                &cwd
            } else {
                root
            }
            .to_owned(),
            root: root.to_owned(),
            data: ours(dirs::data_dir()),
            config: ours(dirs::config_dir()),
            claude: var("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.join(".claude")),
            // The variable cannot displace a policy that an administrator has installed.
            managed: var("THROUGHLINE_MANAGED_DIR")
                .filter(|_| !Path::new(managed).exists())
                .unwrap_or(managed.into()),
            cwd,
            home,
        })
    }

    /// Our directory for what belongs to `project`.
    pub fn project_data(&self, project: &Path) -> PathBuf {
        let name = project.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .take(40)
            .collect();
        let digest = super::digest(project.as_os_str().as_encoded_bytes());
        self.data
            .join("projects")
            .join(format!("{name}-{}", &digest[..12]))
    }

    /// Our auto memory for this repository, shared by its worktrees. It need not exist.
    pub fn memory(&self) -> PathBuf {
        self.project_data(&self.repository()).join("memory")
    }

    /// Claude Code's auto memory for this repository. Never written.
    pub fn claude_memory(&self) -> PathBuf {
        let name = self
            .repository()
            .to_string_lossy()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        self.claude.join("projects").join(name).join("memory")
    }

    /// `root`, or the checkout that it is a linked worktree of.
    fn repository(&self) -> PathBuf {
        let marker = self.root.join(".git");
        let target = |file: &Path| {
            let text = std::fs::read_to_string(file).ok()?;
            Some(resolve(
                &file
                    .parent()?
                    .join(text.trim_start_matches("gitdir:").trim()),
            ))
        };
        // Without the link back, any unpacked archive could claim another repository's memory.
        let private =
            target(&marker).filter(|dir| target(&dir.join("gitdir")).as_ref() == Some(&marker));
        match private.and_then(|dir| target(&dir.join("commondir"))) {
            Some(common) if common.ends_with(".git") => resolve(&common.join("..")),
            Some(bare) => bare,
            None => self.root.clone(),
        }
    }

    /// `path` as written, made absolute: from the home directory after `~/`, otherwise from `cwd`.
    pub fn absolute(&self, path: &str) -> PathBuf {
        path.strip_prefix("~/")
            .map_or_else(|| self.cwd.join(path), |rest| self.home.join(rest))
    }

    /// How the model and the log name a file: relative to `cwd` when inside it.
    pub fn name(&self, path: &Path) -> String {
        let inside = path
            .strip_prefix(&self.cwd)
            .ok()
            .filter(|rest| !rest.as_os_str().is_empty());
        inside.unwrap_or(path).to_string_lossy().into_owned()
    }
}

/// A file's time and size, which tell cheaply whether it needs reading again.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp(SystemTime, u64);

impl Stamp {
    pub fn of(file: &Metadata) -> Option<Self> {
        Some(Self(file.modified().ok()?, file.len()))
    }

    pub fn at(path: &Path) -> Option<Self> {
        Self::of(&path.metadata().ok()?)
    }
}

/// The file that the absolute `path` leads to, after `..` and symlinks. It need not exist.
pub fn resolve(path: &Path) -> PathBuf {
    const MOST_LINKS: u32 = 40;
    fn follow(path: &Path, links: &mut u32) -> PathBuf {
        let mut resolved = PathBuf::new();
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(resolved.pop()),
                _ => {
                    let next = resolved.join(component);
                    resolved = match next.read_link() {
                        Ok(target) if *links < MOST_LINKS => {
                            *links += 1;
                            follow(&resolved.join(target), links)
                        }
                        _ => next,
                    };
                }
            }
        }
        resolved
    }
    follow(path, &mut 0)
}
