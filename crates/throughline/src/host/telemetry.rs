//! Exports tokens, cost, hit rate and cache breaks through OpenTelemetry.

use std::cell::Cell;
use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Gauge, MeterProvider};
use opentelemetry_otlp::{MetricExporter, Protocol, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::{PeriodicReader, SdkMeterProvider, Temporality};
use percent_encoding::percent_decode_str;
use reqwest::Url;
use serde_json::json;
use throughline_context::{Dollars, Miss, Tokens, Usage};

use crate::project::settings::Settings;

/// Where the OTLP specification says that a collector listens.
const DEFAULT_COLLECTOR: &str = "http://localhost:4318";

/// The default exports nothing.
#[derive(Default)]
pub struct Telemetry(Option<Instruments>);

struct Instruments {
    provider: SdkMeterProvider,
    requests: Counter<u64>,
    tokens: Counter<u64>,
    cost: Counter<f64>,
    hit_rate: Gauge<f64>,
    misses: Counter<u64>,
    miss_cost: Counter<f64>,
    /// Tokens read from the cache, over the requests that reported that.
    read: Cell<Tokens>,
    /// Tokens sent in those same requests.
    sent: Cell<Tokens>,
}

impl Telemetry {
    /// Exports nothing unless the standard `OTEL_*` variables ask for it.
    pub fn start(settings: &Settings) -> Result<Self> {
        let Some(endpoint) = endpoint(settings) else {
            return Ok(Self::default());
        };
        let provider = meter_provider(&endpoint, settings)?;
        Ok(Self(Some(Instruments::new(provider))))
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
        for (kind, count) in counts {
            let Some(count) = count else { continue };
            let mut labels = labels.to_vec();
            labels.push(KeyValue::new("type", kind));
            instruments.tokens.add(count.0, &labels);
        }
        if let Some(read) = usage.read {
            let all_read = instruments.read.get() + read;
            let all_sent = instruments.sent.get() + usage.prompt();
            instruments.read.set(all_read);
            instruments.sent.set(all_sent);
            instruments
                .hit_rate
                .record(all_read.share_of(all_sent), &[]);
        }
    }

    pub fn miss(&self, model: &str, miss: &Miss) {
        let Some(instruments) = &self.0 else { return };
        let cause = json!(miss.cause);
        let cause = cause["kind"].as_str().unwrap_or_default();
        let labels = [
            KeyValue::new("model", model.to_owned()),
            KeyValue::new("cause", cause.to_owned()),
            KeyValue::new("planned", miss.cause.is_planned()),
        ];
        instruments.misses.add(1, &labels);
        instruments.miss_cost.add(miss.cost.0.max(0.0), &labels);
    }

    /// Sends what has not been sent yet.
    pub fn shut_down(&self) {
        let Some(instruments) = &self.0 else { return };
        if instruments.provider.shutdown().is_err() {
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
            read: Cell::default(),
            sent: Cell::default(),
            provider,
        }
    }
}

/// Where metrics are to go; `None` if nowhere.
fn endpoint(settings: &Settings) -> Option<String> {
    let lowercase = |name| Some(settings.var(name)?.trim().to_ascii_lowercase());
    if lowercase("OTEL_SDK_DISABLED").as_deref() == Some("true") {
        return None;
    }
    let exporters = lowercase("OTEL_METRICS_EXPORTER");
    if let Some(list) = &exporters
        && !list.split(',').any(|name| name.trim() == "otlp")
    {
        return None;
    }
    if let Some(endpoint) = settings.var("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT") {
        return Some(endpoint);
    }
    let base = match settings.var("OTEL_EXPORTER_OTLP_ENDPOINT") {
        Some(base) => base,
        None if exporters.is_some() => DEFAULT_COLLECTOR.to_owned(),
        None => return None,
    };
    Some(format!("{}/v1/metrics", base.trim().trim_end_matches('/')))
}

/// The SDK reads only the process's own environment, so whatever the `env` setting may hold is
/// passed to it by hand, here and in the functions below.
fn meter_provider(endpoint: &str, settings: &Settings) -> Result<SdkMeterProvider> {
    let mut reader = PeriodicReader::builder(exporter(endpoint, settings)?);
    if let Some(interval) = settings.var("OTEL_METRIC_EXPORT_INTERVAL") {
        let milliseconds = interval
            .trim()
            .parse()
            .context("OTEL_METRIC_EXPORT_INTERVAL must be a number")?;
        reader = reader.with_interval(Duration::from_millis(milliseconds));
    }
    let builder = SdkMeterProvider::builder().with_reader(reader.build());
    Ok(builder.with_resource(resource(settings)).build())
}

fn temporality(preference: Option<String>) -> Result<Temporality> {
    match preference
        .map(|name| name.trim().to_ascii_lowercase())
        .as_deref()
    {
        None | Some("cumulative") => Ok(Temporality::Cumulative),
        Some("delta") => Ok(Temporality::Delta),
        Some("lowmemory") => Ok(Temporality::LowMemory),
        Some(other) => {
            bail!("the OTLP temporality {other:?} is not cumulative, delta or lowmemory")
        }
    }
}

fn exporter(endpoint: &str, settings: &Settings) -> Result<MetricExporter> {
    let option = |name| {
        let for_metrics = settings.var(&format!("OTEL_EXPORTER_OTLP_METRICS_{name}"));
        for_metrics.or(settings.var(&format!("OTEL_EXPORTER_OTLP_{name}")))
    };
    let url = Url::parse(endpoint)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .context("the OTLP endpoint is not an http or https URL")?;
    let protocol = option("PROTOCOL").map(|name| name.trim().to_ascii_lowercase());
    let protocol = match protocol.as_deref() {
        None | Some("http/protobuf") => Protocol::HttpBinary,
        Some("http/json") => Protocol::HttpJson,
        Some(other) => {
            bail!("the OTLP protocol {other:?} is not supported; use http/protobuf or http/json")
        }
    };
    let headers = pairs(&option("HEADERS").unwrap_or_default());
    // The exporter builds a client of its own, and needs TLS to have been set up for the process.
    drop(crate::base::http_client(&url));
    let builder = MetricExporter::builder()
        .with_temporality(temporality(option("TEMPORALITY_PREFERENCE"))?)
        .with_http()
        .with_endpoint(url)
        .with_protocol(protocol)
        .with_headers(headers.into_iter().collect());
    Ok(builder.build()?)
}

/// What identifies this launch. A later attribute replaces an earlier one with the same key.
fn resource(settings: &Settings) -> Resource {
    let mut attributes = vec![
        KeyValue::new("service.name", "throughline"),
        KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
        // Each launch counts from zero, so each needs a series of its own.
        KeyValue::new("service.instance.id", uuid::Uuid::new_v4().to_string()),
    ];
    for (key, value) in pairs(&settings.var("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default()) {
        attributes.push(KeyValue::new(key, value));
    }
    if let Some(name) = settings.var("OTEL_SERVICE_NAME") {
        attributes.push(KeyValue::new("service.name", name));
    }
    Resource::builder_empty()
        .with_attributes(attributes)
        .build()
}

/// The entries of `a=1,b=two%20words`.
fn pairs(list: &str) -> Vec<(String, String)> {
    let decode = |text: &str| {
        percent_decode_str(text.trim())
            .decode_utf8_lossy()
            .into_owned()
    };
    let entries = list.split(',').filter_map(|entry| entry.split_once('='));
    entries
        .map(|(key, value)| (decode(key), decode(value)))
        .collect()
}
