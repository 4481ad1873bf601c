# From the repository's root: docker build --file deploy/image/Dockerfile --tag tassel:0.1.0 .

FROM rust:1.100-trixie AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked --package tassel \
    && deploy/image/assemble target/release/tassel /image

FROM scratch
COPY --from=build /image/system /
COPY --from=build --chown=65532:65532 /image/state /var/lib
ENV PATH=/usr/local/bin
# Kubernetes can only tell that a user is not root from a number.
USER 65532:65532
WORKDIR /var/lib/tassel
# Without it, SQLite's files would be removed with the container.
VOLUME /var/lib/tassel
EXPOSE 7700
ENTRYPOINT ["tassel"]
# It refuses to start until it is given tokens, as with TASSEL_TOKENS_FILE.
CMD ["serve", "--listen", "0.0.0.0:7700"]
