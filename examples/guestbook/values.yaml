# Any image with busybox's httpd and wget. In the lab: holdfast.local/busybox:lab
image: busybox:1.37
# The load balancer's port.
port: 8080
# The name that the Ingress serves.
host: guestbook.example.org
