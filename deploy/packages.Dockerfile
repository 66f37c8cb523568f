# An agent's image: its base, and the packages that it declares. `hubkeeper image build AGENT` builds it.
ARG BASE
FROM ${BASE}
USER root
# The folder holds the .deb files, and in `list` every name and file to install, one a line.
COPY packages/ /tmp/packages/
# Files that bring all that they depend on need no network.
RUN cd /tmp/packages && export DEBIAN_FRONTEND=noninteractive && \
    add() { xargs -d '\n' -a list apt-get install -y --no-install-recommends --no-remove \
      -o APT::Cmd::Pattern-Only=true -o Dpkg::Options::=--force-unsafe-io "$@" --; } && \
    { add --simulate >/dev/null 2>&1 || apt-get update --error-on=any; } && \
    add && rm -rf /tmp/packages /var/lib/apt/lists/*
