# The programs, for the Dockerfile to package.
FROM scratch
COPY terraform tofu terraform-controller /
