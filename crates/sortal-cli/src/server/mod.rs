//! HTTP: a model's predictions, and the playground.

mod hosts;
mod options;
mod playground;
mod predictions;
mod queue;
mod refusal;

use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use axum::serve::ListenerExt;
use sortal::{Context, Error, ErrorKind, Model, Result};

use hosts::Hosts;
pub use options::{Address, Limits};
use queue::Queue;
use refusal::Refusal;

/// How long a client may take to send a body, or to fetch its answer once the server is stopping.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    router: Router,
    queue: Queue,
}

impl Server {
    pub fn of_model(model: Model, address: &Address, limits: Limits) -> Result<Self> {
        // A picture is shared among the threads; rows are too quick for that to pay.
        let queue = Queue::start(usize::from(limits.max_body) << 20, limits.max_queue, model.reads_pictures())?;
        Self::bind(address, predictions::routes(model, queue.clone())?, queue)
    }

    pub fn of_playground(address: &Address, seed: u64) -> Result<Self> {
        let queue = Queue::start(1 << 16, Limits::default().max_queue, false)?;
        Self::bind(address, playground::routes(queue.clone(), seed)?, queue)
    }

    fn bind(wanted: &Address, router: Router, queue: Queue) -> Result<Self> {
        let listener = TcpListener::bind((wanted.host.trim_matches(['[', ']']), wanted.port)).map_err(|cause| {
            Error::new(
                ErrorKind::Io(cause.kind()),
                format!("cannot listen on {}, port {}: {cause}", wanted.host, wanted.port),
            )
            .help("choose another --port, or a --host that is an address of this machine")
        })?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let router = router
            .fallback(async || Refusal::new(StatusCode::NOT_FOUND, "there is nothing at this address", "open /"))
            .method_not_allowed_fallback(async || {
                Refusal::new(
                    StatusCode::METHOD_NOT_ALLOWED,
                    "this address takes another method",
                    "POST inputs, and GET the rest",
                )
            })
            .layer(axum::middleware::from_fn_with_state(Hosts::new(wanted, address), hosts::check))
            .layer(axum::middleware::map_response(unframed));
        Ok(Self { listener, address, router, queue })
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.address)
    }

    pub fn is_local(&self) -> bool {
        self.address.ip().is_loopback()
    }

    /// Serves until `stop` is cancelled, and then finishes the requests in flight.
    pub fn run(self, stop: &Context) -> Result<()> {
        let stopped = async |stop: Context| {
            while stop.check().is_ok() {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let listener = tokio::net::TcpListener::from_std(self.listener)?.tap_io(|stream| drop(stream.set_nodelay(true)));
            // A client that never ends its request must not keep the server alive.
            let given_up = async {
                stopped(stop.clone()).await;
                self.queue.drained().await;
                tokio::time::sleep(PATIENCE).await;
            };
            tokio::select! {
                served = axum::serve(listener, self.router).with_graceful_shutdown(stopped(stop.clone())) => Ok(served?),
                () = given_up => Ok(()),
            }
        })
    }
}

async fn unframed(mut response: Response) -> Response {
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response.headers_mut().insert(header::X_FRAME_OPTIONS, HeaderValue::from_static("DENY"));
    response
}
