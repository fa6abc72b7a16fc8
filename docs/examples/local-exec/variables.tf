variable "role_arn" {
  description = "The role that the AWS provider assumes."
  type        = string
}

variable "vpn_endpoint_id" {
  description = "The Client VPN endpoint."
  type        = string
}

variable "cidr" {
  description = "The network to let its clients reach."
  type        = string
}
