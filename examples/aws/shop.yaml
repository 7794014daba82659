# A network, a bucket, a queue, and a role that may use the last two. Drift is looked for every hour.
apiVersion: terraform.core.oam.dev/v1beta2
kind: Configuration
metadata:
  name: shop
  namespace: shop
spec:
  providerRef: {namespace: shop, name: aws}
  checkInterval: 1h
  variable:
    name: shop
    zones: [a, b]
  hcl: |
    terraform {
      required_providers {
        aws = {
          source  = "hashicorp/aws"
          version = "~> 6.0"
        }
      }
    }

    # The credentials and the region come from the Provider.
    provider "aws" {}

    variable "name" {
      type = string
    }

    variable "zones" {
      description = "The last letter of each availability zone that gets a subnet"
      type        = list(string)
    }

    variable "keep_versions" {
      type    = bool
      default = false
    }

    data "aws_region" "current" {}

    resource "aws_vpc" "main" {
      cidr_block = "10.20.0.0/16"
      tags       = { Name = var.name }
    }

    resource "aws_subnet" "private" {
      for_each          = { for index, zone in var.zones : zone => index }
      vpc_id            = aws_vpc.main.id
      availability_zone = "${data.aws_region.current.region}${each.key}"
      cidr_block        = cidrsubnet(aws_vpc.main.cidr_block, 8, each.value)
    }

    # Bucket names are shared by all accounts, so this one gets a unique ending.
    resource "aws_s3_bucket" "uploads" {
      bucket_prefix = "${var.name}-uploads-"
    }

    resource "aws_s3_bucket_versioning" "uploads" {
      bucket = aws_s3_bucket.uploads.id
      versioning_configuration {
        status = var.keep_versions ? "Enabled" : "Suspended"
      }
    }

    resource "aws_sqs_queue" "orders" {
      name                       = "${var.name}-orders"
      visibility_timeout_seconds = 120
    }

    resource "aws_iam_role" "worker" {
      name = "${var.name}-worker"
      assume_role_policy = jsonencode({
        Version = "2012-10-17"
        Statement = [{
          Effect    = "Allow"
          Action    = "sts:AssumeRole"
          Principal = { Service = "ec2.amazonaws.com" }
        }]
      })
    }

    resource "aws_iam_role_policy" "worker" {
      name = "work"
      role = aws_iam_role.worker.id
      policy = jsonencode({
        Version = "2012-10-17"
        Statement = [
          { Effect = "Allow", Action = ["s3:GetObject", "s3:PutObject"], Resource = "${aws_s3_bucket.uploads.arn}/*" },
          { Effect = "Allow", Action = ["sqs:ReceiveMessage", "sqs:DeleteMessage"], Resource = aws_sqs_queue.orders.arn },
        ]
      })
    }

    output "vpc" {
      value = aws_vpc.main.id
    }

    output "bucket" {
      value = aws_s3_bucket.uploads.bucket
    }

    output "queue" {
      value = aws_sqs_queue.orders.arn
    }
