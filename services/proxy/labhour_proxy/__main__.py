from labhour_web.launch import launch

launch("proxy", "labhour_proxy.app:create_app()")
