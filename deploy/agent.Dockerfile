# The default agent image. `hubkeeper image build` builds it; any image with the CLI and bash will do.
ARG BASE=debian:bookworm-slim

# A CLI in the context's cli/ folder is used as it is. Otherwise npm fetches the vendor's build.
FROM ${BASE} AS vendor
ARG CLAUDE_VERSION=2.1.328
COPY cli/ /cli/
RUN test -x /cli/claude || { \
      apt-get update && apt-get install -y --no-install-recommends ca-certificates npm && \
      arch=$(uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/') && \
      npm pack --pack-destination /tmp "@anthropic-ai/claude-code-linux-${arch}@${CLAUDE_VERSION}" && \
      tar -xzf /tmp/*.tgz -C /cli --strip-components=1 package/claude && chmod 755 /cli/claude; }

FROM ${BASE}
ARG PACKAGES="bash ca-certificates curl git jq procps ripgrep"
RUN dpkg -s ${PACKAGES} >/dev/null 2>&1 || { \
      apt-get update && apt-get install -y --no-install-recommends ${PACKAGES} && rm -rf /var/lib/apt/lists/*; }
COPY --from=vendor /cli/ /usr/local/bin/
