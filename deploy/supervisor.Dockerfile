# The supervisor, for compose.yml and the Helm chart. The context is the folder that holds a static hubkeeper binary.
ARG BASE=debian:bookworm-slim
FROM ${BASE}
RUN dpkg -s ca-certificates >/dev/null 2>&1 || { \
      apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*; }
COPY hubkeeper /usr/local/bin/
ENTRYPOINT ["hubkeeper"]
CMD ["serve"]
