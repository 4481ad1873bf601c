# Debian's etcd, for the Compose file and the chart's trial. Any image with `etcd` on its PATH serves as well.

FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends etcd-server \
    && rm -rf /var/lib/apt/lists/*
USER 65532:65532
CMD ["etcd"]
