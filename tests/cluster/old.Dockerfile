# Stands in for a user's own image: an old Terraform, and neither our program nor our user.
ARG BASE
FROM ${BASE}
USER 0
COPY terraform /usr/local/bin/
RUN rm /usr/local/bin/terraform-controller /usr/local/bin/tofu /usr/local/bin/terragrunt && /usr/sbin/userdel runner
ENTRYPOINT []
