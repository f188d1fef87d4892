//! A bounded line of requests, and the threads that work it off.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::Response;
use http_body_util::BodyExt;
use sortal::{Error, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::refusal::json_response;
use super::{PATIENCE, Refusal};

type Job = Box<dyn FnOnce() + Send>;

#[derive(Clone)]
pub struct Queue {
    max_body_bytes: usize,
    /// Requests that are being received, are waiting, or are being worked on.
    max_queue: u16,
    places: Arc<Semaphore>,
    jobs: Sender<Job>,
}

impl Queue {
    /// With `shares_work`, all threads work on one request; otherwise each takes its own. No pool
    /// runs two requests, since a waiting thread would take up one in the middle of another.
    pub fn start(max_body_bytes: usize, max_queue: u16, shares_work: bool) -> Result<Self> {
        let (jobs, waiting) = mpsc::channel::<Job>();
        let threads = rayon::current_num_threads();
        let waiting = Arc::new(Mutex::new(waiting));
        for _ in 0..if shares_work { 1 } else { threads } {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(if shares_work { threads } else { 1 }).build();
            let pool = pool.map_err(|cause| Error::input(format!("cannot start a thread: {cause}")))?;
            let waiting = waiting.clone();
            // The thread outlives the pool's handle, and ends with the last sender.
            pool.spawn(move || {
                while let Some(job) = waiting.lock().ok().and_then(|waiting| waiting.recv().ok()) {
                    drop(catch_unwind(AssertUnwindSafe(job)));
                }
            });
        }
        Ok(Self { max_body_bytes, max_queue, places: Arc::new(Semaphore::new(max_queue.into())), jobs })
    }

    /// Reads the request's body, and answers with the JSON that `work` makes of it.
    pub async fn answer(
        &self,
        request: Request,
        work: impl FnOnce(Vec<u8>) -> std::result::Result<String, Refusal> + Send + 'static,
    ) -> std::result::Result<Response, Refusal> {
        let late = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly", "send it again");
        let (body, place) = tokio::time::timeout(PATIENCE, self.receive(request)).await.map_err(late)??;
        let (sender, receiver) = oneshot::channel();
        drop(self.jobs.send(Box::new(move || {
            // Nobody waits for the answer to a client that has gone.
            if !sender.is_closed() {
                let answer = work(body).map(json_response);
                drop(place);
                drop(sender.send(answer));
            }
        })));
        receiver.await.map_err(|_| {
            Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "the work failed", "report this as a fault in Sortal")
        })?
    }

    /// A refused body is read and dropped, since many clients send all of it before they look for an answer.
    async fn receive(&self, request: Request) -> std::result::Result<(Vec<u8>, OwnedSemaphorePermit), Refusal> {
        /// Beyond the limit by more than this, a body is not even read.
        const MAX_DROPPED: usize = 1 << 28;
        let limit = self.max_body_bytes;
        let headers = request.headers();
        let too_large = || {
            let remedy = "send fewer rows at a time, or start the server with a larger --max-body";
            Refusal::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the body is larger than the limit of {limit} bytes"),
                remedy,
            )
        };
        let declared =
            headers.get(header::CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse().ok()).unwrap_or(0usize);
        let full =
            |_| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "too many requests are waiting", "try again shortly");
        let place =
            if declared > limit { Err(too_large()) } else { self.places.clone().try_acquire_owned().map_err(full) };
        let mut body = request.into_body();
        let mut bytes = Vec::new();
        let mut received = 0;
        if place.is_ok() {
            while let Some(frame) = body.frame().await.filter(|_| received <= limit) {
                let data = frame
                    .map_err(|cause| Error::input(format!("the body is broken: {cause}")))?
                    .into_data()
                    .unwrap_or_default();
                received += data.len();
                bytes.extend_from_slice(&data);
            }
        }
        let place = place.and_then(|place| if received > limit { Err(too_large()) } else { Ok(place) });
        if place.is_err() {
            let drain = async move {
                while let Some(Ok(frame)) = body.frame().await.filter(|_| received < limit + MAX_DROPPED) {
                    received += frame.data_ref().map_or(0, |data| data.len());
                }
            };
            tokio::spawn(tokio::time::timeout(PATIENCE, drain));
        }
        place.map(|place| (bytes, place))
    }

    /// Waits until no request is in the line.
    pub async fn drained(&self) {
        while self.places.available_permits() < self.max_queue.into() {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    }
}
