//! Exports tokens, cost, hit rate and cache breaks through OpenTelemetry.

use std::cell::Cell;
use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Gauge, MeterProvider};
use opentelemetry_otlp::{MetricExporter, Protocol, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::{PeriodicReader, SdkMeterProvider};
use reqwest::Url;
use serde_json::json;
use throughline_context::{Dollars, Miss, Tokens, Usage};

use crate::project::settings::Settings;

pub struct Telemetry(Option<Instruments>);

struct Instruments {
    provider: SdkMeterProvider,
    requests: Counter<u64>,
    tokens: Counter<u64>,
    cost: Counter<f64>,
    hit_rate: Gauge<f64>,
    misses: Counter<u64>,
    miss_cost: Counter<f64>,
    /// Tokens read and tokens sent, over the requests that reported both.
    measured: Cell<(Tokens, Tokens)>,
}

impl Telemetry {
    /// Does nothing unless the standard `OTEL_*` variables ask for export. `warn` hears of anything wrong with them.
    pub fn start(settings: &Settings, warn: &dyn Fn(String)) -> Self {
        let provider = endpoint(settings)
            .map(|endpoint| provider(&endpoint, settings))
            .transpose();
        let provider =
            provider.map_err(|error| warn(format!("no metrics will be exported: {error:#}")));
        Self(provider.ok().flatten().map(Instruments::new))
    }

    pub fn request(&self, model: &str, purpose: &str, usage: &Usage, cost: Dollars) {
        let Some(instruments) = &self.0 else { return };
        let labels = [
            KeyValue::new("model", model.to_owned()),
            KeyValue::new("purpose", purpose.to_owned()),
        ];
        instruments.requests.add(1, &labels);
        instruments.cost.add(cost.0, &labels);
        let counts = [
            ("fresh", Some(usage.fresh)),
            ("cache_read", usage.read),
            ("cache_write", Some(usage.written + usage.written_long)),
            ("output", Some(usage.output)),
        ];
        for (kind, count) in counts
            .into_iter()
            .filter_map(|(kind, count)| Some((kind, count?)))
        {
            instruments.tokens.add(
                count.0,
                &[&labels[..], &[KeyValue::new("type", kind)]].concat(),
            );
        }
        if let Some(read) = usage.read {
            instruments
                .measured
                .update(|(hit, sent)| (hit + read, sent + usage.prompt()));
            let (hit, sent) = instruments.measured.get();
            instruments.hit_rate.record(hit.share_of(sent), &[]);
        }
    }

    pub fn miss(&self, model: &str, miss: &Miss) {
        let Some(instruments) = &self.0 else { return };
        let labels = [
            KeyValue::new("model", model.to_owned()),
            KeyValue::new(
                "cause",
                json!(miss.cause)["kind"]
                    .as_str()
                    .unwrap_or_default()
                    .to_owned(),
            ),
            KeyValue::new("planned", miss.cause.is_planned()),
        ];
        instruments.misses.add(1, &labels);
        instruments.miss_cost.add(miss.cost.0.max(0.0), &labels);
    }

    /// Sends what has not been sent yet.
    pub fn shut_down(&self) {
        if self
            .0
            .as_ref()
            .is_some_and(|instruments| instruments.provider.shutdown().is_err())
        {
            let _ = writeln!(
                std::io::stderr(),
                "warning: the OpenTelemetry collector did not take the last metrics"
            );
        }
    }
}

impl Instruments {
    fn new(provider: SdkMeterProvider) -> Self {
        let meter = provider.meter("throughline");
        Self {
            requests: meter
                .u64_counter("throughline.requests")
                .with_unit("{request}")
                .build(),
            tokens: meter
                .u64_counter("throughline.tokens")
                .with_unit("{token}")
                .build(),
            cost: meter
                .f64_counter("throughline.cost")
                .with_unit("{USD}")
                .build(),
            hit_rate: meter
                .f64_gauge("throughline.cache.hit_rate")
                .with_unit("1")
                .build(),
            misses: meter
                .u64_counter("throughline.cache.misses")
                .with_unit("{miss}")
                .build(),
            miss_cost: meter
                .f64_counter("throughline.cache.miss_cost")
                .with_unit("{USD}")
                .build(),
            measured: Cell::default(),
            provider,
        }
    }
}

/// Where metrics are to go; `None` if nowhere.
fn endpoint(settings: &Settings) -> Option<String> {
    let word = |name| {
        settings
            .var(name)
            .map(|value| value.trim().to_ascii_lowercase())
    };
    let chosen =
        word("OTEL_METRICS_EXPORTER").map(|list| list.split(',').any(|name| name.trim() == "otlp"));
    if chosen == Some(false) || word("OTEL_SDK_DISABLED").as_deref() == Some("true") {
        return None;
    }
    let base = settings
        .var("OTEL_EXPORTER_OTLP_ENDPOINT")
        .or(chosen.map(|_| "http://localhost:4318".to_owned()));
    let general = base.map(|base| format!("{}/v1/metrics", base.trim().trim_end_matches('/')));
    settings
        .var("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT")
        .or(general)
}

/// The SDK reads only the process's own environment, so what the `env` setting may hold is passed to it here.
fn provider(endpoint: &str, settings: &Settings) -> Result<SdkMeterProvider> {
    let option = |name| {
        settings
            .var(&format!("OTEL_EXPORTER_OTLP_METRICS_{name}"))
            .or(settings.var(&format!("OTEL_EXPORTER_OTLP_{name}")))
    };
    let url = Url::parse(endpoint)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.context("the OTLP endpoint is not an http or https URL")?;
    let protocol = match option("PROTOCOL")
        .map(|name| name.trim().to_ascii_lowercase())
        .as_deref()
    {
        None | Some("http/protobuf") => Protocol::HttpBinary,
        Some("http/json") => Protocol::HttpJson,
        Some(other) => {
            bail!("the OTLP protocol {other:?} is not supported; use http/protobuf or http/json")
        }
    };
    // The exporter builds a client of its own, and needs TLS to have been set up for the process.
    drop(crate::base::http_client(&url));
    let exporter = MetricExporter::builder()
        .with_http()
        .with_endpoint(url)
        .with_protocol(protocol);
    let mut reader = PeriodicReader::builder(
        exporter
            .with_headers(pairs(option("HEADERS")).collect())
            .build()?,
    );
    if let Some(interval) = settings.var("OTEL_METRIC_EXPORT_INTERVAL") {
        let milliseconds = interval
            .trim()
            .parse()
            .context("OTEL_METRIC_EXPORT_INTERVAL must be a number")?;
        reader = reader.with_interval(Duration::from_millis(milliseconds));
    }
    // Each launch counts from zero, so each needs a series of its own.
    let ours = [
        ("service.name", "throughline".to_owned()),
        ("service.version", env!("CARGO_PKG_VERSION").to_owned()),
        ("service.instance.id", uuid::Uuid::new_v4().to_string()),
    ];
    let resource = Resource::builder_empty()
        .with_attributes(ours.map(|(key, value)| KeyValue::new(key, value)))
        .with_attributes(
            pairs(settings.var("OTEL_RESOURCE_ATTRIBUTES"))
                .map(|(key, value)| KeyValue::new(key, value)),
        )
        .with_attributes(
            settings
                .var("OTEL_SERVICE_NAME")
                .map(|name| KeyValue::new("service.name", name)),
        );
    Ok(SdkMeterProvider::builder()
        .with_reader(reader.build())
        .with_resource(resource.build())
        .build())
}

/// The entries of `a=1,b=two%20words`.
fn pairs(list: Option<String>) -> impl Iterator<Item = (String, String)> {
    let list = list.unwrap_or_default();
    let entries = list.split(',').filter_map(|entry| entry.split_once('='));
    let decoded = |text: &str| {
        percent_encoding::percent_decode_str(text.trim())
            .decode_utf8_lossy()
            .into_owned()
    };
    entries
        .map(|(key, value)| (decoded(key), decoded(value)))
        .collect::<Vec<_>>()
        .into_iter()
}
