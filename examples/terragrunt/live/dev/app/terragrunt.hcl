include "root" {
  path = find_in_parent_folders("root.hcl")
}

terraform {
  source = "../../../modules//app"
}

dependency "network" {
  config_path = "../network"
  # Only a pull request's plan uses this, while the network is not applied yet.
  mock_outputs = { subnet = "10.0.0.0/24" }
}

inputs = {
  subnet = dependency.network.outputs.subnet
}
