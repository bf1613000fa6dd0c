from django.contrib import admin
from django.urls import path
from shop.models import Customer, Order

admin.site.register([Customer, Order])
urlpatterns = [path("admin/", admin.site.urls)]
