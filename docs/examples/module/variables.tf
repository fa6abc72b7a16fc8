variable "target" {
  description = "The managed node to go through."
  type        = string
}

variable "database_host" {
  description = "The database's address, as the target sees it."
  type        = string
}

variable "database_password" {
  type      = string
  sensitive = true
  ephemeral = true
}

variable "sslmode" {
  type    = string
  default = "require"
}
