# Both engines take the random, null, local and postgresql providers from the image, so they need no network.
ARG BASE
FROM ${BASE}
USER 0
COPY plugins/*/ /opt/providers/registry.terraform.io/
RUN cp -Rs /opt/providers/registry.terraform.io /opt/providers/registry.opentofu.org
COPY mirror.tfrc /etc/
ENV TF_CLI_CONFIG_FILE=/etc/mirror.tfrc
USER 65532:65532
