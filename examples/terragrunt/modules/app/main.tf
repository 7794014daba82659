variable "subnet" {
  type = string
}

resource "terraform_data" "server" {
  input = cidrhost(var.subnet, 10)
}
