//! Limits the number of fields in a worker's request before it is decoded. An empty element of a repeated field
//! takes 2 bytes on the wire and up to 100 in memory, so a check after decoding would come gigabytes too late.

use futures_util::StreamExt;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tonic::Status;
use tonic::body::Body;

use super::bodies::FRAME_HEADER;
use super::grpc::MAX_TOKENS;

/// More than any valid request has: task names, running tokens and results, each at its limit.
const MAX_FIELDS: usize = 3 * MAX_TOKENS;
/// Field 1, length-delimited. In a `WorkRequest` that is `hello`, whose own fields are counted too.
const HELLO_KEY: u64 = 1 << 3 | 2;

pub(super) fn limit_fields(body: Body, is_stream: bool) -> Body {
    let mut counter = FieldCounter { is_stream, ..FieldCounter::default() };
    Body::new(StreamBody::new(body.into_data_stream().map(move |bytes| {
        let bytes = bytes?;
        counter.scan_bytes(&bytes)?;
        Ok::<_, Status>(Frame::data(bytes))
    })))
}

/// An incremental scanner of gRPC frames and protobuf fields. It leaves malformed input to the decoder.
#[derive(Default)]
struct FieldCounter {
    is_stream: bool,
    header: Vec<u8>,
    message: MessageScan,
}

#[derive(Default)]
struct MessageScan {
    remaining_bytes: usize,
    skip_bytes: usize,
    /// Inside `hello` while `remaining_bytes` is at least this.
    hello_end: Option<usize>,
    /// Set while the varint after this key is being read.
    key: Option<u64>,
    varint: u64,
    varint_shift: u32,
    field_count: usize,
}

impl FieldCounter {
    fn scan_bytes(&mut self, mut bytes: &[u8]) -> Result<(), Status> {
        while let Some(&byte) = bytes.first() {
            let message = &mut self.message;
            let mut consumed = 1;
            if message.remaining_bytes == 0 {
                self.scan_header_byte(byte);
            } else if message.skip_bytes > 0 {
                consumed = message.skip_bytes.min(message.remaining_bytes).min(bytes.len());
                message.skip_bytes -= consumed;
                message.remaining_bytes -= consumed;
            } else {
                message.scan_varint_byte(byte, self.is_stream);
                if message.field_count > MAX_FIELDS {
                    return Err(Status::invalid_argument(format!(
                        "the request has more than {MAX_FIELDS} fields; the limit is {MAX_TOKENS} tokens or results"
                    )));
                }
            }
            bytes = &bytes[consumed..];
        }
        Ok(())
    }

    fn scan_header_byte(&mut self, byte: u8) {
        self.header.push(byte);
        if let Ok([_, length @ ..]) = <[u8; FRAME_HEADER]>::try_from(&*self.header) {
            let remaining_bytes = u32::from_be_bytes(length) as usize;
            // A message this short cannot pass the limit.
            let skip_bytes = if remaining_bytes <= MAX_FIELDS { remaining_bytes } else { 0 };
            self.message = MessageScan { remaining_bytes, skip_bytes, ..MessageScan::default() };
            self.header.clear();
        }
    }
}

impl MessageScan {
    fn scan_varint_byte(&mut self, byte: u8, is_stream: bool) {
        self.remaining_bytes -= 1;
        self.varint |= u64::from(byte & 0x7f).unbounded_shl(self.varint_shift);
        self.varint_shift = self.varint_shift.saturating_add(7);
        if byte >= 0x80 {
            return;
        }
        let value = std::mem::take(&mut self.varint);
        self.varint_shift = 0;
        let is_in_hello = self.hello_end.is_some_and(|end| self.remaining_bytes >= end);
        match self.key.take() {
            Some(HELLO_KEY) if is_stream && !is_in_hello => {
                self.hello_end = Some(self.remaining_bytes.saturating_sub(value as usize));
            }
            Some(key) if key & 7 == 2 => self.skip_bytes = value as usize,
            Some(_) => {}
            None => {
                self.field_count += 1;
                match value & 7 {
                    0 | 2 => self.key = Some(value),
                    1 => self.skip_bytes = 8,
                    5 => self.skip_bytes = 4,
                    _ => {}
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;
    use tassel_proto::v1::work_request::Hello;
    use tassel_proto::v1::{TaskResult, WorkRequest};

    use super::*;

    fn is_accepted(request: &WorkRequest, chunk_bytes: usize) -> bool {
        let frame =
            [&[0][..], &(request.encoded_len() as u32).to_be_bytes(), &request.encode_to_vec()].concat();
        let mut counter = FieldCounter { is_stream: true, ..FieldCounter::default() };
        frame.repeat(2).chunks(chunk_bytes).all(|chunk| counter.scan_bytes(chunk).is_ok())
    }

    #[test]
    fn fields_are_counted_for_each_message_at_any_chunk_size() {
        // Text that would count as many fields if it were scanned.
        let text = "\n\0".repeat(100);
        let build_request = |running_count, result_count| WorkRequest {
            hello: Some(Hello {
                tasks: vec![text.clone()],
                slots: 300,
                running: vec![String::new(); running_count],
                ..Hello::default()
            }),
            results: [TaskResult { token: text.clone(), outcome: None }]
                .into_iter()
                .chain(vec![TaskResult::default(); result_count])
                .collect(),
            drain: true,
        };
        let limit = MAX_FIELDS - 5;
        for chunk_bytes in [1, 7, 1 << 20] {
            assert!(is_accepted(&build_request(limit - 9, 9), chunk_bytes));
            assert!(!is_accepted(&build_request(limit + 1, 0), chunk_bytes));
            assert!(!is_accepted(&build_request(0, limit + 1), chunk_bytes));
        }
    }
}
