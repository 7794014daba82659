# Adds the random provider a second time, as version 99.0.0.
ARG BASE
FROM ${BASE}
USER 0
RUN for provider in /opt/providers/*/hashicorp/random; do \
      current=$(echo "$provider"/*/*) && newer=$provider/99.0.0/${current##*/} && mkdir -p "$newer" \
      && ln -s "$current"/terraform-provider-* "$newer/terraform-provider-random_v99.0.0"; \
    done
USER 65532:65532
