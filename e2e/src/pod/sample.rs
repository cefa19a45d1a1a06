//! Applications that log as real ones do. Each starts with some history, and then keeps a steady pace.

use std::time::Duration;

use axum::Router;
use serde_json::json;

const TICK: Duration = Duration::from_millis(500);
const HISTORY_TICKS: usize = 20;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Sample {
    /// JSON at every level, with health checks and some long lines.
    Api,
    /// An access log and an error log, as nginx writes them.
    Proxy,
    /// Java, with stack traces.
    Orders,
    /// logfmt, nine tenths of it DEBUG.
    Search,
    /// JSON that carries another program's JSON as its message.
    Worker,
    /// JSON, one line in two seconds and never an error.
    Billing,
}

impl Sample {
    pub const ALL: [Self; 6] = [Self::Api, Self::Proxy, Self::Orders, Self::Search, Self::Worker, Self::Billing];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// How many records it has written after this many ticks.
    fn records_by(self, ticks: usize) -> usize {
        match self {
            Self::Api | Self::Search => 10 * ticks,
            Self::Proxy | Self::Orders => 4 * ticks,
            Self::Worker => 2 * ticks,
            Self::Billing => ticks / 4,
        }
    }

    fn record(self, number: usize) -> String {
        let now = jiff::Timestamp::now();
        let (time, clock) = (now.to_string(), now.strftime("%Y-%m-%d %H:%M:%S%.3f"));
        match (self, number % 10) {
            (Self::Api, _) => api(number, &time),
            (Self::Proxy, 9) => format!("{clock} [error] 7#7: *{number} connect() failed (111: Connection refused)"),
            (Self::Proxy, _) => {
                format!(r#"10.0.0.{} - - [{clock}] "GET /cart/{number} HTTP/1.1" 200 512"#, number % 250)
            }
            (Self::Orders, 7) => format!(
                "{clock} [http-nio-8080-exec-3] ERROR c.s.OrderService - Payment for order {number} failed\n\
                java.lang.IllegalStateException: card declined\n\
                \tat com.shop.Payments.charge(Payments.java:88)\n\
                \tat com.shop.OrderService.place(OrderService.java:41)\n\
                Caused by: java.io.IOException: connection reset\n\
                \t... 2 more"
            ),
            (Self::Orders, _) => {
                format!("{clock} [http-nio-8080-exec-1] INFO  c.s.OrderService - Order {number} placed")
            }
            (Self::Search, 0) => format!("ts={time} level=info msg=\"query answered\" query={number}"),
            (Self::Search, shard) => {
                format!("ts={time} level=debug msg=\"shard scanned\" shard={shard} query={number}")
            }
            (Self::Worker, _) => {
                let inner = json!({"level": "debug", "msg": "job finished", "job_id": number, "queue": "mail"});
                json!({"time": time, "level": "info", "msg": inner.to_string()}).to_string()
            }
            (Self::Billing, _) => {
                json!({"time": time, "level": "info", "msg": "invoice sent", "invoice": number}).to_string()
            }
        }
    }
}

fn api(number: usize, time: &str) -> String {
    let (level, message, status) = match number % 20 {
        1 | 6 | 11 | 16 => ("debug", "cache hit", 200),
        2 | 8 | 14 | 18 => ("info", "GET /healthz", 200),
        3 => ("warn", "GET /api/cart", 404),
        9 => ("error", "database timeout", 500),
        _ => ("info", "GET /api/orders", 200),
    };
    let mut line = json!({"time": time, "level": level, "msg": message, "status": status, "caller": "server.go:42"});
    if number.is_multiple_of(10) {
        line["sql"] = json!(format!("SELECT * FROM orders WHERE id IN ({}0)", "1234567, ".repeat(130)));
    }
    line.to_string()
}

pub fn routes(sample: Sample) -> Router {
    std::thread::spawn(move || {
        let mut written = 0;
        for ticks in HISTORY_TICKS.. {
            let due = sample.records_by(ticks);
            print!("{}", String::from_iter((written..due).map(|number| sample.record(number) + "\n")));
            written = due;
            std::thread::sleep(TICK);
        }
    });
    Router::new()
}
