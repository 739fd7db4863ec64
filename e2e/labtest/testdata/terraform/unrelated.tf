variable "unrelated" {
  description = "A file whose arrival lets the unrelated resource finish, so that the state is saved at that moment."
  type        = string
  default     = "."
}

resource "terraform_data" "unrelated" {
  triggers_replace = var.unrelated

  provisioner "local-exec" {
    command     = "until [ -e \"$FILE\" ]; do sleep 0.1; done"
    environment = { FILE = var.unrelated }
  }
}
