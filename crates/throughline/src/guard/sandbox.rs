//! Confines shell commands with Landlock. The agent runs itself as `__confine`, which restricts its
//! own process and then becomes the command, so nothing has to happen between `fork` and `exec`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use serde::Deserialize;
use tempfile::TempDir;

use crate::base::dirs::Dirs;
use crate::project::settings::Settings;

#[derive(clap::Args)]
pub struct SandboxArgs {
    #[command(flatten)]
    limits: Confinement,
    #[arg(last = true, required = true)]
    program: Vec<OsString>,
}

#[derive(Default, clap::Args)]
struct Confinement {
    #[arg(long)]
    write: Vec<PathBuf>,
    #[arg(long)]
    port: Vec<u16>,
    #[arg(long)]
    any_port: bool,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected true, false or a list of ports")]
enum Tcp {
    All(bool),
    Ports(Vec<u16>),
}

pub struct Sandbox {
    limits: Confinement,
    scratch: TempDir,
}

impl Sandbox {
    /// An untrusted repository may turn the sandbox on, but not off, and nothing overrules
    /// `--sandbox`.
    pub(super) fn if_asked_for(
        dirs: &Dirs,
        settings: &Settings,
        working: &[PathBuf],
    ) -> Result<Option<Self>> {
        let mut enabled = false;
        let mut by_flag = false;
        let mut limits = Confinement::default();
        for layer in settings.layers() {
            // This fails if `sandbox` is anything but an object.
            layer.get::<serde_json::Map<_, _>>("sandbox")?;
            if let Some(on) = layer.get::<bool>("sandbox.enabled")? {
                by_flag |= on && layer.path.is_none();
                enabled = on || by_flag || (enabled && !layer.trusted);
            }
            if let Some(tcp) = layer.get::<Tcp>("sandbox.network.allowTcp")?
                && layer.trusted
            {
                limits.any_port = matches!(tcp, Tcp::All(true));
                limits.port = match tcp {
                    Tcp::All(_) => Vec::new(),
                    Tcp::Ports(ports) => ports,
                };
            }
        }
        if !enabled {
            return Ok(None);
        }
        let scratch = TempDir::with_prefix("throughline-")
            .context("cannot make the sandbox's temporary directory")?;
        let more: Vec<String> =
            super::config::trusted_lists(settings, "sandbox.filesystem.allowWrite")?;
        limits.write = working
            .iter()
            .cloned()
            .chain(more.iter().map(|dir| dirs.absolute(dir)))
            .collect();
        limits.write.push(scratch.path().to_owned());
        kernel::ruleset(&limits)
            .context("the sandbox was asked for and cannot be had, so nothing was run")?;
        Ok(Some(Self { limits, scratch }))
    }

    pub(super) fn command(&self, program: &str) -> Command {
        // Not the binary's path: a confined command may be able to replace the file that is there.
        let mut command = Command::new("/proc/self/exe");
        command
            .arg("__confine")
            .args(self.limits.any_port.then_some("--any-port"));
        for dir in &self.limits.write {
            command.arg("--write").arg(dir);
        }
        command.args(self.limits.port.iter().map(|port| format!("--port={port}")));
        command
            .args(["--", program])
            .env("TMPDIR", self.scratch.path());
        command
    }
}

/// Whether this system can confine commands, and if not, why.
pub fn availability() -> Result<()> {
    kernel::ruleset(&Confinement::default()).map(drop)
}

/// Returns only if the program could not be confined or started.
pub fn exec(SandboxArgs { limits, program }: SandboxArgs) -> Result<ExitCode> {
    kernel::confine(&limits).context("cannot enter the sandbox")?;
    let (name, arguments) = program
        .split_first()
        .context("there is no program to run")?;
    Err(Command::new(name).args(arguments).exec())
        .with_context(|| format!("cannot start {}", name.display()))
}

#[cfg(target_os = "linux")]
mod kernel {
    use anyhow::{Context, Result};
    use landlock::{
        ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr,
        RulesetCreated, RulesetCreatedAttr, path_beneath_rules,
    };

    use super::Confinement;

    const DEVICES: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];

    pub fn ruleset(limits: &Confinement) -> Result<RulesetCreated> {
        let writing = AccessFs::from_write(ABI::V3);
        let tcp = AccessNet::from_all(ABI::V4);
        let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        let mut handled = strict
            .handle_access(writing)
            .context("it needs Linux 6.2 or later with Landlock enabled")?;
        if !limits.any_port {
            handled = handled
                .handle_access(tcp)
                .context("turning TCP off needs Linux 6.7 or later")?;
        }
        let places = limits.write.iter().cloned().chain(DEVICES.map(Into::into));
        let mut ruleset = handled
            .create()?
            .add_rules(path_beneath_rules(places, writing))?;
        for &port in &limits.port {
            ruleset = ruleset.add_rule(NetPort::new(port, tcp))?;
        }
        Ok(ruleset)
    }

    pub fn confine(limits: &Confinement) -> Result<()> {
        ruleset(limits)?.restrict_self()?;
        Ok(())
    }
}

#[cfg(not(target_os = "linux"))]
mod kernel {
    pub use self::confine as ruleset;

    pub fn confine(_: &super::Confinement) -> anyhow::Result<()> {
        anyhow::bail!("it needs Linux")
    }
}
