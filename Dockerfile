# Builds the image from source, for amd64 or arm64: docker build --tag NAME .
#
# To package programs that are built already, add --build-context programs=DIRECTORY with all four.

ARG BASE=debian:bookworm-slim
ARG RUST=rust:1.95-bookworm

FROM ${BASE} AS system
# Modules call these tools from `local-exec`, and the engines call git and ssh. Git LFS stays off until a run asks for it.
RUN apt-get update \
 && apt-get install -y --no-install-recommends bash ca-certificates curl git git-lfs jq openssh-client \
 && git lfs uninstall --system --skip-repo \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 65532 --user-group --home-dir /tmp --no-create-home runner

FROM system AS engines
RUN apt-get update && apt-get install -y --no-install-recommends unzip
ARG TERRAFORM_VERSION=1.15.5
ARG OPENTOFU_VERSION=1.11.5
ARG TERRAGRUNT_VERSION=1.0.6
ARG TERRAFORM_RELEASES=https://releases.hashicorp.com/terraform
ARG OPENTOFU_RELEASES=https://github.com/opentofu/opentofu/releases/download
ARG TERRAGRUNT_RELEASES=https://github.com/gruntwork-io/terragrunt/releases/download
WORKDIR /engines
# `sha256sum` also fails if the list has no line for the archive.
RUN fetch() { \
      archive="$2_$3_linux_$(dpkg --print-architecture).zip" \
      && curl -fsSL --retry 3 --remote-name-all "$1/$archive" "$1/$2_$3_SHA256SUMS" \
      && sha256sum --check --ignore-missing "$2_$3_SHA256SUMS" \
      && unzip "$archive" "$2" \
      && rm "$archive"; \
    } \
 && fetch "$TERRAFORM_RELEASES/$TERRAFORM_VERSION" terraform "$TERRAFORM_VERSION" \
 && fetch "$OPENTOFU_RELEASES/v$OPENTOFU_VERSION" tofu "$OPENTOFU_VERSION"
RUN program="terragrunt_linux_$(dpkg --print-architecture)" release="$TERRAGRUNT_RELEASES/v$TERRAGRUNT_VERSION" \
 && curl -fsSL --retry 3 --remote-name-all "$release/$program" "$release/SHA256SUMS" \
 && sha256sum --check --ignore-missing SHA256SUMS \
 && install -m 755 "$program" terragrunt

FROM ${RUST} AS controller
WORKDIR /source
COPY . .
RUN cargo build --locked --release --bin terraform-controller \
 && mv target/*/release/terraform-controller /

FROM scratch AS programs
COPY --from=engines /engines/terraform /engines/tofu /engines/terragrunt /
COPY --from=controller /terraform-controller /

FROM system
COPY --from=programs /terraform /tofu /terragrunt /usr/local/bin/
COPY --from=programs /terraform-controller /usr/local/bin/
ENV PATH=/usr/local/bin:/usr/bin:/bin
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/terraform-controller"]
