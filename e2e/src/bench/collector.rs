//! Runs a log collector over the input until a backend has every record, and measures its process.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::time::ClockId;
use nix::unistd::Pid;
use serde_json::json;

use super::counter::Counter;
use super::workload::{Input, Workload};
use crate::harness::spec;
use crate::wait;

pub enum Collector {
    Lockrise(PathBuf),
    FluentBit(PathBuf),
}

#[derive(Clone, Copy)]
pub struct Cost {
    /// User and system time of every thread, from the start of the process.
    pub cpu: Duration,
    pub peak_kib: u64,
}

impl Collector {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Lockrise(_) => "Lockrise",
            Self::FluentBit(_) => "Fluent Bit",
        }
    }

    pub fn measure(&self, workload: Workload, input: &Input) -> Result<Cost> {
        let (counter, folder) = (Counter::start()?, tempfile::tempdir()?);
        let run = Run { workload, input, folder: folder.path(), backend: counter.address() };
        let mut command = match self {
            Self::Lockrise(program) => run.lockrise(program)?,
            Self::FluentBit(program) => run.fluent_bit(program)?,
        };
        let log_path = folder.path().join("log");
        let log = fs::File::create(&log_path)?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let mut process = Process(command.spawn().with_context(|| format!("starting {:?}", command.get_program()))?);
        process
            .deliver(&counter, input.expected(workload))
            .with_context(|| format!("{} said: {}", self.name(), fs::read_to_string(log_path).unwrap_or_default()))
    }
}

struct Process(Child);

impl Process {
    fn deliver(&mut self, counter: &Counter, expected: u64) -> Result<Cost> {
        // Any progress renews the patience, so a slow collector is measured and a stuck one is not waited for.
        while counter.records() < expected {
            let before = counter.records();
            let exit = wait::closely_until("more records", || {
                let exit = self.0.try_wait()?;
                ensure!(
                    exit.is_some() || counter.records() >= expected.min(before + 1),
                    "{before} of {expected} have arrived"
                );
                Ok(exit)
            })?;
            ensure!(exit.is_none(), "it ended after {before} of {expected} records");
        }
        let pid = Pid::from_raw(self.0.id().try_into()?);
        let cost = Cost { cpu: ClockId::pid_cpu_clock_id(pid)?.now()?.into(), peak_kib: peak_kib(pid)? };

        // Whatever it still flushes on the way out is a surplus.
        kill(pid, Signal::SIGTERM)?;
        wait::until("it to end", || self.0.try_wait()?.context("it still runs"))?;
        ensure!(counter.records() == expected, "{} records arrived, and {expected} should have", counter.records());
        Ok(cost)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn peak_kib(pid: Pid) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
    Ok(peak.context("the process has no VmHWM")?.parse()?)
}

/// What each collector's settings are made from.
struct Run<'a> {
    workload: Workload,
    input: &'a Input,
    folder: &'a Path,
    backend: SocketAddr,
}

impl Run<'_> {
    fn write_config(&self, config: &serde_json::Value) -> Result<PathBuf> {
        let path = self.folder.join("config.yaml");
        fs::write(&path, format!("{config:#}"))?;
        Ok(path)
    }

    fn lockrise(&self, program: &Path) -> Result<Command> {
        let processors = match self.workload {
            Workload::Tail => json!([]),
            Workload::Json => {
                json!([{"parseJson": {}}, spec::drop_when(spec::DEBUG_FILTER), spec::remove_field("caller")])
            }
        };
        let manifest = self.write_config(&json!({
            "apiVersion": "lockrise.dev/v1alpha1",
            "kind": "ClusterPipeline",
            "metadata": {"name": "bench"},
            "spec": {
                "sources": [{"podLogs": {}}],
                "processors": processors,
                "sinks": [{"name": "counter", "otlp": {"endpoint": format!("http://{}", self.backend)}}],
            },
        }))?;
        let mut command = Command::new(program);
        command.args(["run", "--admin-addr", "127.0.0.1:0", "-f"]).arg(manifest);
        command.arg("--state-dir").arg(self.folder.join("state")).arg("--pod-logs-dir").arg(&self.input.pod_logs);
        Ok(command)
    }

    fn fluent_bit(&self, program: &Path) -> Result<Command> {
        let mut tail = json!({
            "name": "tail",
            "path": self.input.pod_logs.join("*/*/*.log"),
            "read_from_head": true,
            "multiline.parser": "cri",
            "db": self.folder.join("tail.db"),
            "db.locking": true,
            "buffer_chunk_size": "256k",
            "buffer_max_size": "256k",
            "mem_buf_limit": "50MB",
        });
        let mut body = "$log";
        if self.workload == Workload::Json {
            body = "$msg";
            tail["processors"] = json!({"logs": [
                {"name": "parser", "key_name": "log", "parser": "app", "reserve_data": true},
                {"name": "grep", "exclude": "level ^debug$"},
                {"name": "record_modifier", "remove_key": "caller"},
            ]});
        }
        let output = json!({
            "name": "opentelemetry",
            "match": "*",
            "host": self.backend.ip(),
            "port": self.backend.port(),
            "log_response_payload": false,
            "logs_body_key": body,
            "logs_body_key_attributes": true,
        });
        let config = self.write_config(&json!({
            "service": {"flush": 0.2, "grace": 1, "log_level": "warn"},
            "parsers": [{"name": "app", "format": "json"}],
            "pipeline": {"inputs": [tail], "outputs": [output]},
        }))?;
        let mut command = Command::new(program);
        command.arg("--config").arg(config);
        Ok(command)
    }
}
