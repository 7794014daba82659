# The benchmark's image, with the AWS provider unpacked in its mirror.
ARG BASE
FROM ${BASE}
USER 0
COPY unpacked/ /opt/providers/registry.terraform.io/hashicorp/aws/
RUN sed -i 's|exclude = \[|&"hashicorp/aws", |' /etc/mirror.tfrc
USER 65532:65532
