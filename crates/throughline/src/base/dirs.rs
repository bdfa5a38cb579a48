//! Where files live.

use std::env;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

const MANAGED_DIR: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};
/// A project's data directory is named for people by this much of the project's name, and told
/// from others by this much of a digest of its path.
const NAME_CHARS: usize = 40;
const DIGEST_CHARS: usize = 12;
/// Where Linux takes a chain of symbolic links for a loop.
const MOST_LINKS: u32 = 40;

#[derive(Clone, Debug)]
pub struct Dirs {
    /// The directory that the agent works in, with symlinks resolved.
    pub cwd: PathBuf,
    /// The root of the git repository around `cwd`, or `cwd`.
    pub root: PathBuf,
    /// `root`, unless that holds the home directory: a home under git is not thereby a
    /// project. Then `cwd`.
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
    /// The places for work in the directory that the process was started in. Nothing else reads
    /// the process's working directory.
    pub fn from_env() -> Result<Self> {
        let cwd = env::current_dir().context("cannot read the current directory")?;
        Self::new(&cwd)
    }

    /// The places for work in `dir`. A relative path in a variable is taken from there.
    pub fn new(dir: &Path) -> Result<Self> {
        let cwd = real_directory(dir)?;
        let variable = |name| {
            let value = env::var_os(name).filter(|value| !value.is_empty())?;
            Some(cwd.join(value))
        };
        let home = dirs::home_dir().context("cannot find the home directory: set HOME")?;
        let ours = |platform: Option<PathBuf>| match variable("THROUGHLINE_HOME") {
            Some(chosen) => chosen,
            None => platform.unwrap_or(home.clone()).join("throughline"),
        };
        // The variable cannot displace a policy that an administrator has installed.
        let managed = match variable("THROUGHLINE_MANAGED_DIR") {
            Some(chosen) if !Path::new(MANAGED_DIR).exists() => chosen,
            _ => MANAGED_DIR.into(),
        };
        Ok(Self {
            root: repository_root(&cwd).to_owned(),
            project: project_root(&cwd, &home).to_owned(),
            data: ours(dirs::data_dir()),
            config: ours(dirs::config_dir()),
            claude: variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.join(".claude")),
            managed,
            cwd,
            home,
        })
    }

    /// The same user's places, for work in `dir`.
    pub fn moved_to(&self, dir: &Path) -> Result<Self> {
        let cwd = real_directory(dir)?;
        Ok(Self {
            root: repository_root(&cwd).to_owned(),
            project: project_root(&cwd, &self.home).to_owned(),
            cwd,
            ..self.clone()
        })
    }

    /// Our directory for what belongs to `project`.
    pub fn project_data(&self, project: &Path) -> PathBuf {
        let name = project.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .take(NAME_CHARS)
            .collect();
        let digest = super::digest(project.as_os_str().as_encoded_bytes());
        self.data
            .join("projects")
            .join(format!("{name}-{}", &digest[..DIGEST_CHARS]))
    }

    /// Our auto memory for this repository, shared by its worktrees. It need not exist.
    pub fn memory(&self) -> PathBuf {
        self.project_data(&self.repository()).join("memory")
    }

    /// The tokens for the MCP servers that the user has signed in to.
    pub fn mcp_tokens(&self) -> PathBuf {
        self.data.join("mcp-tokens")
    }

    /// The file in which Claude Code keeps the user's MCP servers. Never written.
    pub fn claude_state(&self) -> PathBuf {
        let is_moved = self.claude != self.home.join(".claude");
        let dir = if is_moved { &self.claude } else { &self.home };
        dir.join(".claude.json")
    }

    /// `CLAUDE_PROJECT_DIR`: the directory whose `.claude` holds the settings.
    pub fn claude_project(&self) -> &Path {
        if self.root.join(".claude").is_dir() && !self.cwd.join(".claude").is_dir() {
            &self.root
        } else {
            &self.cwd
        }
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
    pub fn repository(&self) -> PathBuf {
        match common_git_dir(&self.root) {
            Some(common) if common.ends_with(".git") => resolve(&common.join("..")),
            Some(bare) => bare,
            None => self.root.clone(),
        }
    }

    /// `path` as written, made absolute: from the home directory after `~/`, otherwise from `cwd`.
    pub fn absolute(&self, path: &str) -> PathBuf {
        match path.strip_prefix("~/") {
            Some(rest) => self.home.join(rest),
            None => self.cwd.join(path),
        }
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

fn real_directory(dir: &Path) -> Result<PathBuf> {
    let real = dir
        .canonicalize()
        .with_context(|| format!("cannot use the directory {}", dir.display()))?;
    ensure!(real.is_dir(), "{} is not a directory", dir.display());
    Ok(real)
}

fn repository_root(cwd: &Path) -> &Path {
    let root = cwd.ancestors().find(|dir| dir.join(".git").exists());
    root.unwrap_or(cwd)
}

fn project_root<'a>(cwd: &'a Path, home: &Path) -> &'a Path {
    let root = repository_root(cwd);
    if resolve(home).starts_with(root) {
        cwd
    } else {
        root
    }
}

/// The nearest linked worktree that `path` is inside of.
pub fn worktree_around(path: &Path) -> Option<&Path> {
    path.ancestors()
        .skip(1)
        .find(|dir| common_git_dir(dir).is_some())
}

/// The git directory that the linked worktree at `root` shares with the others, if it is one.
fn common_git_dir(root: &Path) -> Option<PathBuf> {
    let marker = root.join(".git");
    let own = path_named_in(&marker)?;
    // Without the link back, any unpacked archive could claim another repository's memory.
    if path_named_in(&own.join("gitdir"))? != marker {
        return None;
    }
    path_named_in(&own.join("commondir"))
}

/// Follows one of the files in which git keeps a path.
fn path_named_in(file: &Path) -> Option<PathBuf> {
    let text = std::fs::read_to_string(file).ok()?;
    let path = text.trim_start_matches("gitdir:").trim();
    Some(resolve(&file.parent()?.join(path)))
}

/// What tells cheaply whether a file needs reading again.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    inode: u64,
    pub bytes: u64,
    /// In seconds and nanoseconds. Programs such as `cp -p` set it back.
    modified: (i64, i64),
    /// The time of any change to the file, which no program can choose.
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        Self {
            inode: file.ino(),
            bytes: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }

    pub fn at(path: &Path) -> Option<Self> {
        Some(Self::of(&path.metadata().ok()?))
    }
}

/// The file that the absolute `path` leads to, after `..` and symlinks. It need not exist.
pub fn resolve(path: &Path) -> PathBuf {
    fn follow(path: &Path, links: &mut u32) -> PathBuf {
        let mut resolved = PathBuf::new();
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => {
                    resolved.pop();
                }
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
