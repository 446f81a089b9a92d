from labhour_shared.web.launch import launch

launch("proxy", "labhour_proxy.app:create_app()")
